"""The graph encoding."""

import dataclasses
import itertools
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.core.batches import VECTOR
from evojax_elm.core.encoding import Encoding, Metrics, Variation
from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.memory import check_fits
from evojax_elm.core.network import Network
from evojax_elm.core.random import choose, uniform
from evojax_elm.core.settings import Count, Finite, Settings, Size, checked
from evojax_elm.core.spec import NetworkSpec, Spec
from evojax_elm.core.struct import static
from evojax_elm.encodings.graph.continuous import ContinuousNetwork
from evojax_elm.encodings.graph.dense import DenseNetwork
from evojax_elm.encodings.graph.functions import AGGREGATIONS, check_names
from evojax_elm.encodings.graph.genome import (
    CTRNN,
    Connections,
    GraphGenome,
    Nodes,
    Signature,
    connection_id,
)
from evojax_elm.encodings.graph.sparse import SparseNetwork
from evojax_elm.encodings.graph.starts import Block, FanIn, Initializer, Minimal, Normal, Start
from evojax_elm.encodings.graph.variation import GraphVariation
from evojax_elm.encodings.graph.wiring import known_signals, wire

# A matrix entry costs so much less than a listed connection that this many still win.
_MATRIX_ENTRIES_A_CONNECTION = 64
_SPARE_HIDDEN, _SPARE_CONNECTIONS = 8, 36
_BYTES_A_GENE = 160  # In a generation.
# The most that the default variation adds to one child.
_NEW_HIDDEN, _NEW_CONNECTIONS = 1, 3


def develop(genome: GraphGenome) -> Network:
    """The network that a genome describes."""
    units = len(checked("genome", GraphGenome, genome).nodes.mask)
    entries = (known_signals(genome.signature, units) + genome.hidden_capacity) * units
    dense = entries <= _MATRIX_ENTRIES_A_CONNECTION * genome.connection_capacity
    folds = all(AGGREGATIONS[name].combine for name in genome.signature.aggregations)
    form, wiring = DenseNetwork if dense and folds else SparseNetwork, wire(genome)
    network = form.build(wiring, genome.signature)
    if genome.nodes.time_constant is None:
        return network
    return ContinuousNetwork.of(network, genome.nodes.time_constant[wiring.node])


class Capacity(Settings):
    """The size of a genome's arrays.

    Attributes:
        hidden, connections: The room at the start; by default the start's size and some to spare.
        grow: Whether `run` makes more room as soon as a child might not fit.
    """

    hidden: Count | None = static(None)
    connections: Size | None = static(None)
    grow: bool = static(True)


class Graph(Encoding):
    """Networks whose topology evolves.

    Attributes:
        recurrent: Whether connections may carry values to the next step. By default they may if
            the task needs memory.
        synchronous: Whether all nodes read the previous step's values. That implies `recurrent`.
        ctrnn: Continuous time, which implies both. Time constants start between one and five `dt`.
        activations: The choices for hidden nodes.
        aggregations: The choices for all nodes. New nodes have the first.
        output_activation: By default, what the task asks for. "evolved" is one of `activations`.
        start: The first generation's topology.
        weight_init, bias_init: The first generation's numbers. `weight_init` is asked for one
            (sources, targets) matrix a layer, so initialisers that scale by fan-in work.
        response: The first generation's responses. A new node takes that of the node it feeds.
        variation: How graphs breed, unless an algorithm is given another way.
    """

    accepts: ClassVar[type[Spec]] = NetworkSpec

    recurrent: bool | None = static(None)
    synchronous: bool = static(False)
    ctrnn: CTRNN | None = static(None)
    activations: tuple[str, ...] = static(("tanh",))
    aggregations: tuple[str, ...] = static(("sum",))
    output_activation: str | None = static(None)
    start: Start = dataclasses.field(default_factory=Minimal)
    weight_init: Initializer = dataclasses.field(default_factory=FanIn)
    bias_init: Initializer = dataclasses.field(default_factory=lambda: Normal(sigma=0.0))
    response: Finite = 1.0
    capacity: Capacity = dataclasses.field(default_factory=Capacity)
    variation: Variation = dataclasses.field(default_factory=GraphVariation)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_names(self.activations, self.aggregations, self.output_activation)
        if self.recurrent is False and (self.synchronous or self.ctrnn):
            raise ConfigurationError(
                "synchronous and ctrnn graphs are recurrent; leave recurrent out"
            )

    def signature(self, spec: NetworkSpec) -> Signature:
        synchronous = self.synchronous or self.ctrnn is not None
        return Signature(
            inputs=spec.inputs,
            outputs=spec.outputs,
            recurrent=synchronous or (spec.memory if self.recurrent is None else self.recurrent),
            activations=self.activations,
            aggregations=self.aggregations,
            output_activation=self.output_activation or spec.squash,
            synchronous=synchronous,
            ctrnn=self.ctrnn,
        )

    def sample(self, key: Array, spec: NetworkSpec) -> GraphGenome:
        signature = self.signature(spec)
        sizes = (signature.inputs, signature.outputs, *self.start.layers())
        layers = signature.inputs, *self.start.layers(), signature.outputs
        genes = sum(before * after for before, after in itertools.pairwise(layers))
        genes += (self.capacity.hidden or 0) + (self.capacity.connections or 0)
        check_fits(f"a graph of {genes:,} genes", _BYTES_A_GENE * genes, "start smaller")
        inputs, outputs, *hidden = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
        node_key, link_key = jax.random.split(key)
        return GraphGenome(
            nodes=self._sample_nodes(node_key, signature, sum(self.start.layers())),
            connections=self._sample_links(link_key, self.start.blocks([inputs, *hidden, outputs])),
            overflows=jnp.int32(0),
            no_ops=jnp.int32(0),
            signature=signature,
        )

    def develop(self, genome: GraphGenome, spec: NetworkSpec | None = None) -> Network:
        return develop(genome)

    def vary(
        self, key: Array, parents: GraphGenome, parent_fitness: Array, spec: NetworkSpec
    ) -> GraphGenome:
        return self.variation(key, parents, parent_fitness)

    def metrics(self, genomes: GraphGenome) -> Metrics:
        return {
            "hidden_nodes": genomes.num_hidden.mean(dtype=float),
            "connections": genomes.num_connections.mean(dtype=float),
            "overflows": genomes.overflows.sum(),
            "no_ops": genomes.no_ops.sum(),
        }

    def crowded(self, genomes: GraphGenome) -> Array:
        if not self.capacity.grow:
            return jnp.asarray(False)
        hidden = genomes.num_hidden.max() + _NEW_HIDDEN
        connections = genomes.connections.mask.sum(-1).max() + _NEW_CONNECTIONS
        return (hidden > genomes.hidden_capacity) | (connections > genomes.connection_capacity)

    def grow(self, genomes: GraphGenome) -> GraphGenome:
        # Both arrays get room at once, since each growth compiles again.
        outputs = genomes.signature.outputs
        nodes = np.sum(np.asarray(genomes.nodes.mask), -1).max()
        connections = np.sum(np.asarray(genomes.connections.mask), -1).max()
        return genomes.with_capacity(
            hidden=_roomy(outputs + genomes.hidden_capacity, int(nodes), _SPARE_HIDDEN) - outputs,
            connections=_roomy(genomes.connection_capacity, int(connections), _SPARE_CONNECTIONS),
        )

    def _sample_nodes(self, key: Array, signature: Signature, hidden: int) -> Nodes:
        bias_key, activation_key = jax.random.split(key)
        count = signature.outputs + hidden
        activation = choose(jax.random.uniform(activation_key, (count,)), len(self.activations))
        fixed = signature.fixed_activations
        time_constant = None
        if self.ctrnn:
            time_constant = self.ctrnn.dt * 5 ** uniform(jax.random.fold_in(key, 2), count)
        nodes = Nodes(
            id=signature.inputs + jnp.arange(count, dtype=jnp.uint32),
            bias=_initialise(self.bias_init, bias_key, (1, count))[0],
            response=jnp.full(count, self.response, float),
            activation=activation.at[:fixed].set(0),
            aggregation=jnp.zeros(count, jnp.int32),
            mask=jnp.ones(count, bool),
            time_constant=time_constant,
        )
        default = _whole_vectors(count + _SPARE_HIDDEN) - count
        spare = _spare("hidden", self.capacity.hidden, hidden, default)
        return jax.tree.map(lambda genes: jnp.pad(genes, (0, spare)), nodes)

    def _sample_links(self, key: Array, blocks: list[Block]) -> Connections:
        present_key, *weight_keys = jax.random.split(key, 1 + len(blocks))
        source = np.concatenate([np.repeat(one.sources, len(one.targets)) for one in blocks])
        target = np.concatenate([np.tile(one.targets, len(one.sources)) for one in blocks])
        weights = [
            _initialise(self.weight_init, key, (len(block.sources), len(block.targets))).ravel()
            for key, block in zip(weight_keys, blocks, strict=True)
        ]
        present = self.start.present(present_key, len(source))
        links = Connections(
            id=connection_id(jnp.asarray(source, jnp.uint32), jnp.asarray(target, jnp.uint32)),
            source=jnp.asarray(source, jnp.int32),
            target=jnp.asarray(target, jnp.int32),
            weight=jnp.concatenate(weights),
            enabled=present,
            mask=present,
        )
        default = _whole_vectors(len(source) + _SPARE_CONNECTIONS) - len(source)
        spare = _spare("connections", self.capacity.connections, len(source), default)
        return jax.tree.map(
            lambda genes: jnp.pad(jnp.where(present, genes, jnp.zeros_like(genes)), (0, spare)),
            links,
        )


def _initialise(initializer: Initializer, key: Array, shape: tuple[int, int]) -> Array:
    dtype = jnp.result_type(float)
    return jnp.broadcast_to(jnp.asarray(initializer(key, shape, dtype), dtype), shape)


def _spare(name: str, capacity: int | None, used: int, default: int) -> int:
    if capacity is None:
        return default
    if capacity < used:
        raise ConfigurationError(
            f"Capacity.{name} is {capacity}, but the start needs {used}; raise it or leave it out"
        )
    return capacity - used


def _roomy(capacity: int, used: int, spare: int) -> int:
    return max(capacity, _whole_vectors(used + max(spare, used // 2)))


def _whole_vectors(size: int) -> int:
    """Round up to fill vector registers, which also lets runs share programs."""
    return -(-size // VECTOR) * VECTOR
