"""The graph genome.

Every unit has a *slot*: the inputs come first, then the outputs, then the hidden nodes, packed in
the order in which they are evaluated. Outputs are evaluated last. A connection from a unit that is
evaluated earlier is *forward*; any other is *delayed*, reads the previous step's value, and is
allowed only in a recurrent graph. In a *synchronous* graph, only those from inputs are forward.
Mutation keeps the order, so nothing ever sorts a graph or looks for a cycle.
Zeros are padding.
"""

import dataclasses
from typing import Annotated, Literal, Self

import jax
import jax.numpy as jnp
import numpy as np
import pydantic
from jax import Array

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.settings import Positive, Settings, Size
from evojax_elm.core.struct import Struct, static
from evojax_elm.core.trees import pad_to
from evojax_elm.encodings.graph.functions import EVOLVED

_GOLDEN_RATIO = 0x9E3779B1
_HASHED = 1 << 31
_LONGEST_COUNT_BY_PRODUCT = 128


class CTRNN(Settings):
    """Continuous time: a node's value y follows τ dy/dt = activation(…) − y, with a τ of its own.

    Attributes:
        dt, steps: One call advances by so many steps of this length.
        rule: "exponential" integrates the decay exactly, and is stable for any τ. "neat-python-2.0"
            is that release's: Euler steps from the value two steps back, read one step late.
    """

    dt: Positive = static(1.0)
    steps: Annotated[Size, pydantic.Field(le=100)] = static(1)
    rule: Literal["exponential", "neat-python-2.0"] = static("exponential")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CTRNN) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.dt, self.steps, self.rule))


@dataclasses.dataclass(frozen=True, kw_only=True)
class Signature:
    """What all the genomes of a population have in common."""

    inputs: int
    outputs: int
    recurrent: bool
    activations: tuple[str, ...]
    aggregations: tuple[str, ...]
    output_activation: str
    synchronous: bool = False
    ctrnn: CTRNN | None = None

    @property
    def sizes(self) -> tuple[int, int]:
        return self.inputs, self.outputs

    @property
    def first_hidden(self) -> int:
        """The slot of the first hidden node."""
        return self.inputs + self.outputs

    @property
    def fixed_activations(self) -> int:
        """How many nodes, from the first, ignore their activation gene."""
        return 0 if self.output_activation == EVOLVED else self.outputs


class Nodes(Struct):
    """Node genes: the outputs, the hidden nodes, then padding. Entry `i` has slot `inputs + i`.

    A node computes `activation(bias + response * aggregation(weight * source))`, where an
    aggregation of nothing is 0. Outputs use the signature's `output_activation`, unless it evolves.
    """

    id: Array  # uint32 [nodes]
    bias: Array  # float [nodes]
    response: Array  # float [nodes]
    activation: Array  # int32 [nodes], into Signature.activations
    aggregation: Array  # int32 [nodes], into Signature.aggregations
    mask: Array  # bool [nodes]
    time_constant: Array | None = None  # float [nodes], in a CTRNN

    @property
    def numbers(self) -> tuple[str, ...]:
        """The names of the fields that hold floats."""
        return ("bias", "response") + ("time_constant",) * (self.time_constant is not None)


class Connections(Struct):
    """Connection genes, in no order, with gaps."""

    id: Array  # uint32 [connections], from the ids of its two ends
    source: Array  # int32 [connections], a slot
    target: Array  # int32 [connections], a slot
    weight: Array  # float [connections]
    enabled: Array  # bool [connections]
    mask: Array  # bool [connections]


class GraphGenome(Struct):
    """A network in padded arrays.

    Attributes:
        overflows: Mutations that did not fit the arrays when this genome was bred.
        no_ops: Mutations that found no admissible place when this genome was bred.
    """

    nodes: Nodes
    connections: Connections
    overflows: Array  # int32 []
    no_ops: Array  # int32 []
    signature: Signature = static()

    @property
    def num_hidden(self) -> Array:
        return self.nodes.mask.sum(-1, dtype=jnp.int32) - self.signature.outputs

    @property
    def num_connections(self) -> Array:
        """The number of enabled connections."""
        return (self.connections.mask & self.connections.enabled).sum(-1, dtype=jnp.int32)

    @property
    def hidden_capacity(self) -> int:
        return self.nodes.mask.shape[-1] - self.signature.outputs

    @property
    def connection_capacity(self) -> int:
        return self.connections.mask.shape[-1]

    def id_at(self, slot: Array) -> Array:
        """The id of the unit in a slot. An input's id is its slot."""
        inputs = self.signature.inputs
        node_id = self.nodes.id[jnp.maximum(slot - inputs, 0)]
        return jnp.where(slot < inputs, slot.astype(jnp.uint32), node_id)

    def is_forward(self, source: Array, target: Array) -> Array:
        """Whether the unit in slot `source` is evaluated before the one in slot `target`."""
        first_hidden = self.signature.first_hidden
        from_hidden = (source >= first_hidden) & ((target < first_hidden) | (source < target))
        return (source < self.signature.inputs) | (from_hidden & (not self.signature.synchronous))

    def with_capacity(self, *, hidden: int, connections: int) -> Self:
        """The same genome, or population, in larger arrays. Runs on the host."""
        if hidden < self.hidden_capacity or connections < self.connection_capacity:
            raise ConfigurationError(
                f"capacity cannot shrink; ask for at least hidden={self.hidden_capacity} and "
                f"connections={self.connection_capacity}"
            )
        nodes = self.signature.outputs + hidden
        return self.replace(
            nodes=jax.tree.map(lambda genes: pad_to(genes, (nodes,)), self.nodes),
            connections=jax.tree.map(lambda genes: pad_to(genes, (connections,)), self.connections),
        )


def running_count(mask: Array) -> Array:
    """`cumsum` of a mask. For a short one, a matrix product runs and compiles faster."""
    if len(mask) > _LONGEST_COUNT_BY_PRODUCT:
        return jnp.cumsum(mask, dtype=jnp.int32)
    return (mask.astype(jnp.float32) @ np.tri(len(mask), dtype=np.float32).T).astype(jnp.int32)


def connection_id(source_id: Array, target_id: Array) -> Array:
    """The innovation number of a connection. It needs no counter, so it is the same everywhere."""
    return source_id * jnp.uint32(_GOLDEN_RATIO) + target_id


def split_id(seed: Array) -> Array:
    """The id of the node that splits a connection, hashed from the connection's id.

    Its top bit sets it apart from the small ids of inputs, outputs and starting nodes.
    """
    for shift in (16, 15):
        seed = ((seed ^ (seed >> shift)) + 1) * jnp.uint32(_GOLDEN_RATIO)
    return (seed ^ (seed >> 16)) | jnp.uint32(_HASHED)
