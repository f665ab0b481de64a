"""A graph as a matrix: the fast form, used while the matrix is not much larger than the genome.

Every unit keeps a running total. Each signal in turn is pushed to all the totals at once; a hidden
unit's total is complete by the time its own turn comes. The loop ends with the last hidden unit
that any lane uses, so its cost follows the networks, and its compile time is the same at any size.
"""

import functools
from typing import Self

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from evojax_elm.core.lanes import lanes_last, on_cpu
from evojax_elm.encodings.graph.functions import AGGREGATIONS, pick
from evojax_elm.encodings.graph.genome import Signature
from evojax_elm.encodings.graph.wiring import GraphNetwork, Wiring, known_signals

_SIGNALS_A_TURN = 8
_UNROLLED_ON_ACCELERATORS = 16


class DenseNetwork(GraphNetwork):
    weights: Array  # float [signals, units]; exactly 0 where there is no connection
    hidden: Array  # int32 []

    @classmethod
    def build(cls, wiring: Wiring, signature: Signature) -> Self:
        size = len(wiring.units.bias)
        signals = known_signals(signature, size) + size - signature.outputs
        tiny = jnp.finfo(wiring.weight.dtype).tiny
        weight = wiring.weight + jnp.where(wiring.weight == 0, tiny, 0)
        weights = jnp.zeros((signals, size), weight.dtype)
        weights = weights.at[wiring.signal, wiring.unit].set(weight, mode="drop")
        return cls(units=wiring.units, weights=weights, hidden=wiring.hidden, signature=signature)

    def step(self, carry: Array | None, x: ArrayLike) -> tuple[Array | None, Array]:
        return _step(self, carry, self._checked_input(x))

    def _propagate(
        self, carry: Array | None, x: Array, *, early_exit: bool
    ) -> tuple[Array | None, Array]:
        """One step. All arrays may have lanes on trailing axes."""
        outputs, size = self.signature.outputs, len(self.units.bias)
        carried = () if carry is None else carry.shape
        shape = jnp.broadcast_shapes(self.weights.shape[1:], x.shape[1:], carried)
        totals = self._push_all(jnp.broadcast_to(self.units.start, shape), 0, x)
        if carry is not None:
            totals = self._push_all(totals, len(x), carry)
        first_row = known_signals(self.signature, size) - outputs

        def fire(unit: Array, totals: Array) -> Array:
            own, total = jax.tree.map(lambda rows: _row(rows, unit), (self.units, totals))
            value = self._hidden_values(own, total)
            return self._push(totals, _row(self.weights, first_row + unit), value)

        if size > outputs and early_exit:
            totals = jax.lax.fori_loop(outputs, outputs + self.hidden.max(), fire, totals)
        elif size > outputs:
            totals = jax.lax.fori_loop(
                outputs, size, fire, totals, unroll=_UNROLLED_ON_ACCELERATORS
            )
        return self._finish(totals)

    def _push_all(self, totals: Array, first_row: int, signals: Array) -> Array:
        """Push signals that are all known, several in each pass over the totals."""

        def push_some(start: Array | int, count: int, totals: Array) -> Array:
            rows = jax.lax.dynamic_slice_in_dim(self.weights, first_row + start, count)
            values = jax.lax.dynamic_slice_in_dim(signals, start, count)
            for row, value in zip(rows, values, strict=True):
                totals = self._push(totals, row, value)
            return totals

        turns, rest = divmod(len(signals), _SIGNALS_A_TURN)
        if turns:
            totals = jax.lax.fori_loop(
                0,
                turns,
                lambda turn, totals: push_some(turn * _SIGNALS_A_TURN, _SIGNALS_A_TURN, totals),
                totals,
            )
        return push_some(turns * _SIGNALS_A_TURN, rest, totals)

    def _push(self, totals: Array, weights: Array, value: Array) -> Array:
        options = [AGGREGATIONS[name] for name in self.signature.aggregations]
        pushed = [option.combine(totals, weights * value) for option in options]
        # The mask keeps a value that is not finite from reaching units that it does not feed.
        return jnp.where(weights != 0, pick(self.units.aggregation, pushed), totals)


def _row(rows: Array, index: Array) -> Array:
    return jax.lax.dynamic_index_in_dim(rows, index, keepdims=False, allow_negative_indices=False)


_step = lanes_last(
    # On an accelerator the host would have to read the loop's bound at every turn.
    lambda network, carry, x: network._propagate(carry, x, early_exit=on_cpu()),
    functools.partial(DenseNetwork._propagate, early_exit=False),
)
