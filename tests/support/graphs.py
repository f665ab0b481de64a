"""Random graphs, a NumPy evaluator and a validity check, all independent of the array code."""

import functools
import math

import jax
import numpy as np

import evojax_elm as ex

ACTIVATIONS = {
    "identity": lambda z: z,
    "tanh": np.tanh,
    "sigmoid": lambda z: 0.5 + 0.5 * np.tanh(z / 2),
    "relu": lambda z: max(z, 0),
    "leaky_relu": lambda z: z if z > 0 else 0.01 * z,
    "elu": lambda z: z if z > 0 else math.expm1(z),
    "selu": lambda z: 1.0507009873554805 * (z if z > 0 else 1.6732632423543772 * math.expm1(z)),
    "softplus": lambda z: np.logaddexp(z, 0),
    "sin": np.sin,
    "gauss": lambda z: np.exp(-z * z),
    "abs": abs,
    "clamped": lambda z: min(max(z, -1), 1),
    "hat": lambda z: max(1 - abs(z), 0),
    "square": lambda z: z * z,
    "cube": lambda z: z * z * z,
    "exp": lambda z: np.exp(min(z, 60)),
    "log": lambda z: np.log(max(z, 1e-7)),
    "inv": lambda z: 1 / z if abs(z) > 1e-7 else 0,
    "neat_sigmoid": lambda z: 0.5 + 0.5 * np.tanh(2.5 * z),
    "neat_tanh": lambda z: np.tanh(2.5 * z),
    "neat_sin": lambda z: np.sin(min(max(5 * z, -60), 60)),
    "neat_gauss": lambda z: np.exp(-5 * z * z),
    "neat_softplus": lambda z: np.logaddexp(min(5 * z, 60), 0) / 5,
    "neat_lelu": lambda z: z if z > 0 else z / 200,
}
AGGREGATIONS = {
    "sum": np.sum,
    "mean": np.mean,
    "product": np.prod,
    "max": np.max,
    "min": np.min,
    "maxabs": lambda terms: max(terms, key=lambda term: (abs(term), term)),
    "median": np.median,
}


def random_graph(rng, *, inputs, outputs, hidden, recurrent, activations, aggregations):
    """A graph as plain data, with dead ends, unfed nodes and disabled genes."""
    ids = (inputs + rng.permutation(1000)[: outputs + hidden]).tolist()
    order = [*range(inputs), *ids[outputs:]]
    pairs = [
        (source, target)
        for target in ids
        for source in (order + ids[:outputs] if recurrent else order)
        if recurrent or target not in order or order.index(source) < order.index(target)
    ]
    chosen = rng.permutation(len(pairs))[: rng.integers(0, 3 * len(ids) + 1)]
    return {
        "inputs": inputs,
        "outputs": outputs,
        "recurrent": recurrent,
        "activations": activations,
        "aggregations": aggregations,
        "output_activation": "tanh",
        "nodes": [
            {
                "id": node,
                "bias": rng.normal(),
                "response": rng.uniform(0.5, 1.5),
                "aggregation": str(rng.choice(aggregations)),
            }
            | ({"activation": str(rng.choice(activations))} if place >= outputs else {})
            for place, node in enumerate(ids)
        ],
        "connections": [
            {
                "source": pairs[at][0],
                "target": pairs[at][1],
                "weight": rng.normal() * (rng.random() > 0.05),
                "enabled": bool(rng.random() < 0.85),
            }
            for at in chosen
        ],
    }


def evaluate(graph, sequence):
    """The outputs for each input of a sequence, by recursion from the outputs."""
    nodes = {node["id"]: node for node in graph["nodes"]}
    outputs, hidden = list(nodes)[: graph["outputs"]], list(nodes)[graph["outputs"] :]

    def delayed(source, target):
        if not graph["recurrent"] or source not in nodes:
            return False
        return source in outputs or (
            target in hidden and hidden.index(source) >= hidden.index(target)
        )

    def step(x, previous):
        @functools.cache
        def value(unit):
            if unit not in nodes:
                return float(x[unit])
            node = nodes[unit]
            terms = [
                link["weight"] * (previous[source] if delayed(source, unit) else value(source))
                for link in graph["connections"]
                if link["target"] == unit and link["enabled"]
                for source in [link["source"]]
            ]
            total = AGGREGATIONS[node["aggregation"]](terms) if terms else 0.0
            activation = node.get("activation", graph["output_activation"])
            return ACTIVATIONS[activation](node["bias"] + node["response"] * total)

        return {unit: value(unit) for unit in nodes}

    values, rows = dict.fromkeys(nodes, 0.0), []
    for x in sequence:
        values = step(x, values)
        rows.append([values[unit] for unit in outputs])
    return np.array(rows)


def stack(genomes):
    return jax.tree.map(lambda *leaves: np.stack(leaves), *genomes)


def unstack(genomes):
    genomes = jax.device_get(genomes)
    return [jax.tree.map(lambda leaf, i=i: leaf[i], genomes) for i in range(len(genomes.no_ops))]


def from_graphs(graphs, *, hidden, connections):
    return stack(
        [
            ex.graph.from_dict(graph).with_capacity(hidden=hidden, connections=connections)
            for graph in graphs
        ]
    )


def play(network, sequence):
    """A network's outputs over a sequence of inputs."""
    return jax.lax.scan(network.step, network.initial_carry(), sequence)[1]


def assert_valid(genome):
    signature, nodes, links = genome.signature, genome.nodes, genome.connections
    count = nodes.mask.sum()
    assert count >= signature.outputs and nodes.mask[:count].all(), "nodes are not packed"
    ids = [*range(signature.inputs), *nodes.id[:count].tolist()]
    assert len(set(ids)) == len(ids), "two units share an id"
    assert ids[: signature.first_hidden] == list(range(signature.first_hidden))
    assert set(nodes.activation) <= set(range(len(signature.activations)))
    assert set(nodes.aggregation) <= set(range(len(signature.aggregations)))
    assert np.isfinite([*nodes.bias, *nodes.response, *links.weight]).all()

    pairs = list(
        zip(links.source[links.mask].tolist(), links.target[links.mask].tolist(), strict=True)
    )
    assert len(set(pairs)) == len(pairs), "a connection is listed twice"
    for (source, target), link_id in zip(pairs, links.id[links.mask], strict=True):
        assert 0 <= source < len(ids) and signature.inputs <= target < len(ids)
        assert link_id == (ids[source] * 0x9E3779B1 + ids[target]) % 2**32
    if not signature.recurrent:
        while pairs:  # Peel off connections from units that nothing feeds; a cycle never goes.
            fed = {target for _, target in pairs}
            rest = [pair for pair in pairs if pair[0] in fed]
            assert len(rest) < len(pairs), "a feed-forward graph has a cycle"
            pairs = rest
    for genes in (nodes, links):
        assert not any(leaf[~genes.mask].any() for leaf in jax.tree.leaves(genes)), (
            "padding is not 0"
        )
