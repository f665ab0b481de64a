"""Networks that neat-python has exported, as plain graphs that compute the same."""

import graphlib
import re
from typing import Any, Literal

import pydantic

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.settings import parsed
from evojax_elm.encodings.graph.functions import AGGREGATIONS, EVOLVED, FORMS
from evojax_elm.encodings.graph.genome import CTRNN

_OURS_ALONE = ("leaky_relu", "neat_")
ACTIVATION_NAMES = {name: name for name in FORMS if not name.startswith(_OURS_ALONE)} | {
    name.removeprefix("neat_"): name for name in FORMS if name.startswith("neat_")
}


class _Function(pydantic.BaseModel, defer_build=True):
    name: str
    custom: bool = False


class _Node(pydantic.BaseModel, defer_build=True):
    id: int
    activation: _Function
    aggregation: _Function
    bias: float
    response: float
    time_constant: float = 1.0


class _Connection(pydantic.BaseModel, defer_build=True):
    source: int = pydantic.Field(alias="from")
    to: int
    weight: float
    enabled: bool = True


class _Topology(pydantic.BaseModel, defer_build=True):
    input_keys: list[int]
    output_keys: list[int]


class _Export(pydantic.BaseModel, defer_build=True):
    format_version: Literal["1.0"]
    network_type: Literal["feedforward", "recurrent", "ctrnn"]
    metadata: dict[str, Any] = {}
    topology: _Topology
    nodes: list[_Node]
    connections: list[_Connection]


def function_name(kind: str, name: str, is_custom: bool = False) -> str:
    """Ours for one of neat-python's activations or aggregations."""
    known = ACTIVATION_NAMES if kind == "activation" else {each: each for each in AGGREGATIONS}
    if is_custom or name not in known:
        raise ConfigurationError(
            f"the {kind} {name!r} is a custom one, which is not supported; use {', '.join(known)}"
        )
    return known[name]


def plain_graph(data: Any, dt: float | None, steps: int) -> dict[str, Any]:
    remedy = "give a feed-forward, recurrent or CTRNN network as neat.export writes it"
    network = parsed(_Export, data, "the network", remedy)
    inputs, outputs = network.topology.input_keys, network.topology.output_keys
    links = [(x.source, x.to, x.weight) for x in network.connections if x.enabled]
    fed, clock = {target for _, target, _ in links}, _clock(network, dt, steps)
    nodes = {x.id: _node(x, x.id in fed, clock) for x in network.nodes if x.id not in inputs}
    # It leaves out the nodes that it never updates, which stay at 0.
    silent = {"activation": "identity", "aggregation": "sum"} | (
        {"time_constant": 1} if clock else {}
    )
    for key in {*outputs, *(source for source, _, _ in links)} - {*inputs, *nodes}:
        nodes[key] = silent
    links = [link for link in links if link[1] in nodes]

    order = list(nodes)
    if network.network_type == "feedforward":
        # Here an output is evaluated last, so one that feeds others becomes a hidden node.
        for key in sorted({source for source, _, _ in links} & set(outputs)):
            nodes[twin := max(nodes) + 1], nodes[key] = nodes[key], silent
            links = [(twin if a == key else a, twin if b == key else b, w) for a, b, w in links]
            links.append((twin, key, 1.0))
        order = _sorted(nodes, links)
    order = [*outputs, *(key for key in order if key in nodes and key not in outputs)]
    # A hidden node's id follows its key, so that related networks' genes align.
    ids = {key: len(inputs) + len(outputs) + key for key in order}
    ids |= {key: number for number, key in enumerate([*inputs, *outputs])}
    return {
        "inputs": len(inputs),
        "outputs": len(outputs),
        "synchronous": network.network_type != "feedforward",
        "ctrnn": clock and clock.arguments(),
        "activations": list(dict.fromkeys(nodes[key]["activation"] for key in order)),
        "aggregations": list(dict.fromkeys(nodes[key]["aggregation"] for key in order)),
        "output_activation": EVOLVED,
        "nodes": [{"id": ids[key]} | nodes[key] for key in order],
        "connections": [{"source": ids[a], "target": ids[b], "weight": w} for a, b, w in links],
    }


def _node(node: _Node, is_fed: bool, clock: CTRNN | None) -> dict[str, Any]:
    functions = {
        kind: function_name(kind, function.name, function.custom)
        for kind, function in (("activation", node.activation), ("aggregation", node.aggregation))
    }
    # There a product of nothing is 1, and here it is 0.
    bias = node.bias + node.response * (functions["aggregation"] == "product" and not is_fed)
    slowness = {"time_constant": node.time_constant} if clock else {}
    return {"bias": bias, "response": node.response} | functions | slowness


def _clock(network: _Export, dt: float | None, steps: int) -> CTRNN | None:
    if network.network_type != "ctrnn":
        return None
    if dt is None:
        raise ConfigurationError(
            "a CTRNN's file does not say its time step; read it with ex.graph.read(path, dt=), "
            "and with steps= if each call advances by several"
        )
    version = re.findall(r"\d+", str(network.metadata.get("neat_python_version")))
    is_recent = list(map(int, version)) >= [2, 1]
    return CTRNN(dt=dt, steps=steps, rule="exponential" if is_recent else "neat-python-2.0")


def _sorted(nodes: dict[int, Any], links: list[tuple[int, int, float]]) -> list[int]:
    sorter = graphlib.TopologicalSorter[int](dict.fromkeys(nodes, ()))
    for source, target, _ in links:
        sorter.add(target, source)
    try:
        return list(sorter.static_order())
    except graphlib.CycleError as error:
        raise ConfigurationError(
            f"the nodes {error.args[1]} form a cycle; export the network as a recurrent one"
        ) from None
