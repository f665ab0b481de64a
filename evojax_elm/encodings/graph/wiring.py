"""Reduce a genome to what its outputs depend on: the step that both network forms start from."""

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.network import Network
from evojax_elm.core.struct import Struct, static
from evojax_elm.encodings.graph.functions import ACTIVATIONS, AGGREGATIONS, EVOLVED, activate, pick
from evojax_elm.encodings.graph.genome import GraphGenome, Signature, running_count

# Each pass drops one more layer of dead ends. Any that remain cost time, but change no output.
_PRUNING_PASSES = 2


class Units(Struct):
    """Padding, the hidden nodes that matter, then the outputs: the order of evaluation.

    Fields are [nodes], and may have lanes.
    """

    bias: Array
    gain: Array  # The response; divided by the number of inputs where the aggregation is a mean.
    start: Array  # What the aggregation starts from.
    activation: Array
    aggregation: Array


class Wiring(Struct):
    """Units, and connections from a row of *signals* to a unit.

    The signals are the inputs; then, in a recurrent graph, every unit's previous value; then the
    hidden units' present values.
    """

    units: Units
    hidden: Array  # int32 [], the number of hidden units
    signal: Array  # int32 [connections]
    unit: Array  # int32 [connections]; one past the end for a connection that does not matter
    weight: Array  # float [connections]
    node: Array  # int32 [nodes], each unit's place among the genes


class GraphNetwork(Network):
    """What both forms of a developed graph share."""

    units: Units
    signature: Signature = static()

    def initial_carry(self) -> Array | None:
        return jnp.zeros_like(self.units.bias) if self.signature.recurrent else None

    def _checked_input(self, x: jax.typing.ArrayLike) -> Array:
        x = jnp.asarray(x, self.units.bias.dtype)
        if self.units.bias.ndim != 1:
            raise ConfigurationError(
                "this is a batch of networks; call it under jax.vmap, or take one with jax.tree.map"
            )
        if x.shape != (self.signature.inputs,):
            raise ConfigurationError(
                f"the input has shape {x.shape}; this network takes ({self.signature.inputs},)"
            )
        return x

    def _hidden_values(self, units: Units, totals: Array) -> Array:
        z = units.bias + units.gain * totals
        return activate(self.signature.activations, units.activation, z)

    def _finish(self, totals: Array) -> tuple[Array | None, Array]:
        """The new carry and the outputs, from every unit's aggregated input."""
        units, first = self.units, len(totals) - self.signature.outputs
        z = units.bias[first:] + units.gain[first:] * totals[first:]
        if (name := self.signature.output_activation) == EVOLVED:
            outputs = activate(self.signature.activations, units.activation[first:], z)
        else:
            outputs = ACTIVATIONS[name](z)
        if not self.signature.recurrent:
            return None, outputs
        return jnp.concatenate([self._hidden_values(units, totals)[:first], outputs]), outputs


def known_signals(signature: Signature, units: int) -> int:
    """How many signals are known before any node is evaluated."""
    return signature.inputs + (units if signature.recurrent else 0)


def wire(genome: GraphGenome) -> Wiring:
    signature, nodes, links = genome.signature, genome.nodes, genome.connections
    inputs, outputs, size = signature.inputs, signature.outputs, len(nodes.mask)
    from_input = links.source < inputs
    source, target = jnp.maximum(links.source - inputs, 0), jnp.maximum(links.target - inputs, 0)

    active = links.mask & links.enabled
    is_output = jnp.arange(size) < outputs
    for _ in range(_PRUNING_PASSES):
        feeds = active & ~from_input & (source != target)
        kept = is_output.at[jnp.where(feeds, source, size)].set(True, mode="drop")
        active &= kept[target]

    count = running_count(kept)
    place = jnp.where(is_output, size - outputs + count, size - count[-1] - outputs + count) - 1
    unit = jnp.where(active, place[target], size)
    forward = genome.is_forward(links.source, links.target)
    first_signal = jnp.where(forward, known_signals(signature, size), inputs)
    signal = jnp.where(from_input, links.source, first_signal + place[source])

    node = jnp.zeros(size, jnp.int32)
    node = node.at[jnp.where(kept, place, size)].set(jnp.arange(size, dtype=jnp.int32), mode="drop")
    aggregation, gain = nodes.aggregation[node], nodes.response[node]
    start = jnp.zeros_like(gain)
    if signature.aggregations != ("sum",):
        options = [AGGREGATIONS[name] for name in signature.aggregations]
        fan_in = jax.ops.segment_sum(jnp.ones_like(links.weight), unit, size)
        gain /= pick(aggregation, [jnp.maximum(fan_in * each.averages, 1) for each in options])
        identity = pick(aggregation, [jnp.full_like(gain, each.identity) for each in options])
        start = jnp.where(fan_in > 0, identity, 0)
    units = Units(
        bias=nodes.bias[node],
        gain=gain,
        start=start,
        activation=nodes.activation[node],
        aggregation=aggregation,
    )
    hidden = count[-1] - outputs
    return Wiring(
        units=units, hidden=hidden, signal=signal, unit=unit, weight=links.weight, node=node
    )
