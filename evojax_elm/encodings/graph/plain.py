"""A graph genome as plain data: self-describing, unpadded, and ready for JSON."""

from typing import Annotated, Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
import pydantic

from evojax_elm.core.describe import describe, plain_numbers
from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.settings import Finite, Positive, Size, Table, checked, parsed
from evojax_elm.encodings.graph.functions import EVOLVED, check_names
from evojax_elm.encodings.graph.genome import (
    CTRNN,
    Connections,
    GraphGenome,
    Nodes,
    Signature,
    connection_id,
)

_Id = Annotated[int, pydantic.Field(ge=0, lt=2**32)]


class _Node(Table):
    id: _Id
    bias: Finite = 0.0
    response: Finite = 1.0
    activation: str | None = None
    aggregation: str | None = None
    time_constant: Positive | None = None


class _Connection(Table):
    source: _Id
    target: _Id
    weight: Finite
    enabled: bool = True


class _Clock(Table):
    dt: float = 1.0
    steps: int = 1
    rule: str = "exponential"


class _Graph(Table):
    type: Literal["GraphGenome"] = "GraphGenome"
    inputs: Size
    outputs: Size
    recurrent: bool = False
    activations: tuple[str, ...] = ("tanh",)
    aggregations: tuple[str, ...] = ("sum",)
    output_activation: str = "identity"
    synchronous: bool | None = None
    ctrnn: _Clock | None = None
    nodes: list[_Node]
    connections: list[_Connection]


def to_dict(genome: GraphGenome) -> dict[str, Any]:
    """One genome. `nodes` lists the outputs, then the hidden nodes in order of evaluation."""
    signature = checked("genome", GraphGenome, genome).signature
    nodes, links = jax.device_get((genome.nodes, genome.connections))
    if nodes.mask.ndim != 1:
        raise ConfigurationError("this is a batch of genomes; take one with jax.tree.map")
    ids = [*range(signature.inputs), *nodes.id.tolist()]
    bias, response, weight = map(plain_numbers, (nodes.bias, nodes.response, links.weight))
    slowness = None if nodes.time_constant is None else plain_numbers(nodes.time_constant)
    timing: dict[str, Any] = {
        "synchronous": signature.synchronous or None,
        "ctrnn": signature.ctrnn and signature.ctrnn.arguments(),
    }
    return _Graph(
        **vars(signature) | timing,
        nodes=[
            _Node(
                id=ids[signature.inputs + at],
                bias=bias[at],
                response=response[at],
                activation=signature.activations[nodes.activation[at]]
                if at >= signature.fixed_activations
                else None,
                aggregation=signature.aggregations[nodes.aggregation[at]],
                time_constant=slowness and slowness[at],
            )
            for at in np.flatnonzero(nodes.mask)
        ],
        connections=[
            _Connection(
                source=ids[links.source[at]],
                target=ids[links.target[at]],
                weight=weight[at],
                enabled=bool(links.enabled[at]),
            )
            for at in np.flatnonzero(links.mask)
        ],
    ).model_dump(mode="json", exclude_none=True)


def from_dict(data: dict[str, Any]) -> GraphGenome:
    """The genome that `to_dict` wrote, or one written by hand. An input's id is its index."""
    graph = parsed(_Graph, data, "the genome", "see to_dict for the form")
    check_names(graph.activations, graph.aggregations, graph.output_activation)
    graph.synchronous = bool(graph.synchronous or graph.ctrnn)
    graph.recurrent |= graph.synchronous
    signature = Signature(
        **graph.model_dump(exclude={"type", "nodes", "connections", "ctrnn"}),
        ctrnn=CTRNN(**graph.ctrnn.model_dump()) if graph.ctrnn else None,
    )
    genome = GraphGenome(
        nodes=_nodes(graph),
        connections=_connections(graph),
        overflows=jnp.int32(0),
        no_ops=jnp.int32(0),
        signature=signature,
    )
    forward = np.asarray(genome.is_forward(genome.connections.source, genome.connections.target))
    if not graph.recurrent and not forward.all():
        link = graph.connections[forward.argmin()]
        raise ConfigurationError(
            f"the connection from {link.source} to {link.target} leaves an output or runs against "
            "the order of the nodes; list each hidden node after its sources, or set recurrent"
        )
    return genome.with_capacity(hidden=genome.hidden_capacity, connections=max(len(forward), 1))


def _nodes(graph: _Graph) -> Nodes:
    ids = [node.id for node in graph.nodes]
    if len(ids) < graph.outputs or len(set(ids)) < len(ids) or min(ids) < graph.inputs:
        raise ConfigurationError(
            f"nodes must list the {graph.outputs} outputs and then the hidden nodes, each with an "
            f"id of its own from {graph.inputs} up"
        )

    def numbered(field: str, options: tuple[str, ...]) -> jax.Array:
        names = [getattr(node, field) or options[0] for node in graph.nodes]
        for name in set(names) - set(options):
            raise ConfigurationError(f"a node has the {field} {name!r}; add it to {field}s")
        return jnp.array([options.index(name) for name in names], jnp.int32)

    if graph.output_activation != EVOLVED and any(
        x.activation for x in graph.nodes[: graph.outputs]
    ):
        raise ConfigurationError(
            'an output has an activation of its own; set output_activation to that, or to "evolved"'
        )
    slowness = [node.time_constant for node in graph.nodes]
    if any((each is None) != (graph.ctrnn is None) for each in slowness):
        raise ConfigurationError(
            "give every node a time_constant if there is a ctrnn, or else none"
        )
    return Nodes(
        id=jnp.array(ids, jnp.uint32),
        bias=jnp.array([node.bias for node in graph.nodes], float),
        response=jnp.array([node.response for node in graph.nodes], float),
        activation=numbered("activation", graph.activations),
        aggregation=numbered("aggregation", graph.aggregations),
        mask=jnp.ones(len(ids), bool),
        time_constant=jnp.array(slowness, float) if graph.ctrnn else None,
    )


def _connections(graph: _Graph) -> Connections:
    ids = [*range(graph.inputs), *(node.id for node in graph.nodes)]
    slots = {node_id: slot for slot, node_id in enumerate(ids)}
    seen = set()
    for link in graph.connections:
        pair = link.source, link.target
        if pair in seen or link.source not in slots or slots.get(link.target, 0) < graph.inputs:
            raise ConfigurationError(
                f"the connection from {link.source} to {link.target} must be listed once, and lead "
                "from an input or a listed node to a listed node"
            )
        seen.add(pair)
    sources = [link.source for link in graph.connections]
    targets = [link.target for link in graph.connections]
    return Connections(
        id=connection_id(jnp.array(sources, jnp.uint32), jnp.array(targets, jnp.uint32)),
        source=jnp.array([slots[source] for source in sources], jnp.int32),
        target=jnp.array([slots[target] for target in targets], jnp.int32),
        weight=jnp.array([link.weight for link in graph.connections], float),
        enabled=jnp.array([link.enabled for link in graph.connections], bool),
        mask=jnp.ones(len(sources), bool),
    )


describe.register(GraphGenome, lambda genome, **_: to_dict(genome))
