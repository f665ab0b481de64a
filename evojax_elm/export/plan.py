"""What a policy computes, written once for all formats."""

import collections
import dataclasses
import itertools
from typing import Any, NamedTuple

import numpy as np

from evojax_elm.encodings.graph.continuous import buffers, rates, relaxed
from evojax_elm.encodings.graph.functions import AGGREGATIONS, FORMS, clipped
from evojax_elm.encodings.graph.genome import CTRNN
from evojax_elm.export.document import Document
from evojax_elm.tasks.normalisation import LIMIT

INPUTS, CARRY = -1, -2

Place = tuple[int, int]
"""The number of a block, or one of the two above; and a column of it."""


class Block(NamedTuple):
    """Nodes that are alike and do not feed each other. Unless they sum, there is only one."""

    sources: list[Place]
    weights: np.ndarray  # [sources, nodes]
    is_connected: np.ndarray
    bias: np.ndarray
    activation: str
    aggregation: str = "sum"
    response: float = 1.0  # A sum has it in its weights.


@dataclasses.dataclass(frozen=True)
class Plan:
    """A policy as blocks of nodes, in the order of evaluation.

    Attributes:
        kept: The nodes whose values the carry holds. A CTRNN's outputs come first.
    """

    document: Document
    blocks: list[Block]
    outputs: list[Place]
    kept: list[Place] = dataclasses.field(default_factory=list)
    clock: CTRNN | None = None
    rate: Any = None

    @classmethod
    def of(cls, document: Document) -> Plan:
        if document.graph is not None:
            return _of_graph(document, document.graph)
        blocks = []
        for number, layer in enumerate(document.layers or ()):
            weights = np.array(layer.kernel)
            sources = [(number - 1, column) for column in range(len(weights))]
            is_connected = np.ones(weights.shape, bool)
            blocks.append(
                Block(sources, weights, is_connected, np.array(layer.bias), layer.activation)
            )
        return cls(document, blocks, [(len(blocks) - 1, x) for x in range(len(document.outputs))])

    @property
    def carry_size(self) -> int:
        return len(self.kept) * buffers(self.clock)

    @property
    def connections(self) -> int:
        return sum(int(block.is_connected.sum()) for block in self.blocks)

    def run(self, m: Any, carry: Any, x: Any) -> tuple[Any, Any, Any]:
        """The new carry or None, the outputs, and the action."""
        if scaling := self.document.normalisation:
            mean, scale = (m.constant(name, np.array(each)) for name, each in scaling)
            x = m.let("x", clipped(m, (x - mean) * scale, -LIMIT, LIMIT))
        if self.clock is None:
            values = self._values(m, carry, x)
            outputs = self._gathered(m, values, self.outputs)
            carry = m.let("new_carry", self._gathered(m, values, self.kept)) if self.kept else None
        else:
            carry, outputs = self._integrated(m, self.clock, carry, x)
        return carry, (outputs := m.let("outputs", outputs)), self._action(m, outputs)

    def _values(self, m: Any, carry: Any, x: Any) -> dict[int, Any]:
        values = {INPUTS: x, CARRY: carry}
        for number, block in enumerate(self.blocks):
            given, form = (
                self._gathered(m, values, block.sources),
                AGGREGATIONS[block.aggregation].form,
            )
            if form is None:
                weights = m.constant(f"weights_{number}", block.weights, is_trained=True)
                total = m.matmul(given, weights)
            else:
                weights = m.constant(f"weights_{number}", block.weights[:, 0], is_trained=True)
                total = block.response * form(
                    m, m.let("terms", given * weights), len(block.sources)
                )
            z = m.let("z", total + m.constant(f"bias_{number}", block.bias, is_trained=True))
            values[number] = m.let(f"h{number}", FORMS[block.activation](m, z))
        return values

    def _integrated(self, m: Any, clock: CTRNN, carry: Any, x: Any) -> tuple[Any, Any]:
        size, rate = len(self.kept), m.constant("rate", self.rate)
        held = tuple(
            m.columns(carry, list(range(first, first + size)))
            for first in range(0, self.carry_size, size)
        )
        for step in range(clock.steps):
            aims = self._gathered(m, self._values(m, held[0], x), self.kept)
            new, *older = relaxed(held, aims, rate)
            held = m.let(f"y{step}", new), *older
        carry = m.concatenate(*held) if len(held) > 1 else held[0]
        return carry, m.columns(held[-1], list(range(len(self.outputs))))

    def _gathered(self, m: Any, values: dict[int, Any], places: list[Place]) -> Any:
        widths = {INPUTS: len(self.document.inputs), CARRY: len(self.kept)}
        parts = []
        for number, run in itertools.groupby(places, lambda place: place[0]):
            columns = [column for _, column in run]
            is_all = columns == list(range(widths.get(number) or len(self.blocks[number].bias)))
            parts.append(values[number] if is_all else m.columns(values[number], columns))
        return m.concatenate(*parts) if len(parts) > 1 else parts[0]

    def _action(self, m: Any, outputs: Any) -> Any:
        action = self.document.action
        if action is None:
            return outputs
        if action.kind == "discrete":
            return m.argmax(outputs, action.first)
        if action.low is not None and action.high is not None:
            low, high = np.array(action.low), np.array(action.high)
            spread = m.constant("middle", (low + high) / 2) + outputs * m.constant(
                "reach", (high - low) / 2
            )
            outputs = clipped(m, spread, m.constant("low", low), m.constant("high", high))
        return m.shaped(outputs, action.shape)


def pruned(graph: dict[str, Any]) -> dict[str, Any]:
    """A plain graph with only what its outputs depend on."""
    feeders = collections.defaultdict(list)
    for link in graph["connections"]:
        if link["enabled"]:
            feeders[link["target"]].append(link["source"])
    waiting = [node["id"] for node in graph["nodes"][: graph["outputs"]]]
    needed = set(waiting)
    while waiting:
        waiting += (fresh := set(feeders[waiting.pop()]) - needed)
        needed |= fresh
    return graph | {
        "nodes": [node for node in graph["nodes"] if node["id"] in needed],
        "connections": [x for x in graph["connections"] if x["enabled"] and x["target"] in needed],
    }


def _of_graph(document: Document, graph: dict[str, Any]) -> Plan:
    nodes, count = graph["nodes"], graph["outputs"]
    turn = {node["id"]: at for at, node in enumerate(nodes[count:])}
    turn |= {node["id"]: len(nodes) for node in nodes[:count]}
    incoming = collections.defaultdict(dict)  # type: ignore[var-annotated]
    for link in graph["connections"]:
        incoming[link["target"]][link["source"]] = link["weight"]

    def is_delayed(source: int, target: int) -> bool:
        return source in turn and (graph.get("synchronous", False) or turn[source] >= turn[target])

    delayed = {a for b, sources in incoming.items() for a in sources if is_delayed(a, b)}
    kept = [node["id"] for node in nodes if graph.get("ctrnn") or node["id"] in delayed]
    levels, groups = dict[int, int](), collections.defaultdict(list)
    for node in nodes[count:] + nodes[:count]:
        sources, key = incoming[node["id"]], node["id"]
        levels[key] = 1 + max(
            (levels.get(a, 0) for a in sources if not is_delayed(a, key)), default=0
        )
        sums = not sources or AGGREGATIONS[node["aggregation"]].form is None
        activation = node.get("activation", graph["output_activation"])
        groups[levels[key], activation, -1 if sums else key].append(node)

    places = {key: (INPUTS, key) for key in range(graph["inputs"])}
    blocks = list[Block]()
    for (_, activation, single), members in sorted(groups.items()):
        links = {
            ((CARRY, kept.index(a)) if is_delayed(a, node["id"]) else places[a], column): weight
            for column, node in enumerate(members)
            for a, weight in incoming[node["id"]].items()
        }
        places |= {node["id"]: (len(blocks), column) for column, node in enumerate(members)}
        blocks.append(_block(members, links, activation, sums=single < 0))
    clock = CTRNN(**graph["ctrnn"]) if graph.get("ctrnn") else None
    rate = clock and np.asarray(rates(clock, np.array([node["time_constant"] for node in nodes])))
    outputs = [places[node["id"]] for node in nodes[:count]]
    return Plan(document, blocks, outputs, [places[key] for key in kept], clock, rate)


def _block(
    nodes: list[dict[str, Any]], links: dict[tuple[Place, int], float], activation: str, sums: bool
) -> Block:
    sources = sorted({source for source, _ in links}) or [(INPUTS, 0)]
    rows, weights = {x: row for row, x in enumerate(sources)}, np.zeros((len(sources), len(nodes)))
    is_connected = np.zeros(weights.shape, bool)
    for (source, column), weight in links.items():
        weights[rows[source], column], is_connected[rows[source], column] = weight, True
    bias, response = (np.array([node[name] for node in nodes]) for name in ("bias", "response"))
    if not sums:
        return Block(
            sources,
            weights,
            is_connected,
            bias,
            activation,
            nodes[0]["aggregation"],
            response.item(),
        )
    averages = [AGGREGATIONS[node["aggregation"]].averages for node in nodes]
    gain = response / np.maximum(is_connected.sum(0) * averages, 1)
    return Block(sources, weights * gain, is_connected, bias, activation)
