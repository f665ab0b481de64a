"""A graph as a matrix: the fast form, used while the matrix is not much larger than the genome.

Every unit keeps a running total. Each signal in turn is pushed to all the totals at once; a hidden
unit's total is complete by the time its own turn comes. The loop ends with the last hidden unit
that any lane uses, so its cost follows the networks, and its compile time is the same at any size.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from evojax_elm.core.lanes import lanes_last, on_cpu, store_lanes_last
from evojax_elm.core.trees import materialise
from evojax_elm.encodings.graph.functions import AGGREGATIONS, pick
from evojax_elm.encodings.graph.genome import Signature
from evojax_elm.encodings.graph.wiring import GraphNetwork, Wiring, known_signals

_FEW_INPUTS = 8
_UNROLLED_ON_ACCELERATORS = 16


class _Signals(NamedTuple):
    """What is known before any node is evaluated, each part in the form that is fastest for it."""

    totals: Array  # [units]; holds the inputs' share already if a matrix product could add it
    scalars: list[Array]  # a few inputs, pushed in one pass
    rows: Array  # all other known signals, pushed one at a time


class DenseNetwork(GraphNetwork):
    weights: Array  # float [signals, units]; exactly 0 where there is no connection
    input_weights: Array | None  # float [units, inputs], in place of their rows of `weights`
    hidden: Array  # int32 []

    @classmethod
    def build(cls, wiring: Wiring, signature: Signature) -> Self:
        size = len(wiring.units.bias)
        signals = known_signals(signature, size) + size - signature.outputs
        tiny = jnp.finfo(wiring.weight.dtype).tiny
        weight = wiring.weight + jnp.where(wiring.weight == 0, tiny, 0)
        weights = jnp.zeros((signals, size), weight.dtype)
        weights = weights.at[wiring.signal, wiring.unit].set(weight, mode="drop")

        input_weights = None
        additive = all(AGGREGATIONS[name].combine is jnp.add for name in signature.aggregations)
        if additive and signature.inputs > _FEW_INPUTS:
            input_weights, weights = weights[: signature.inputs].T, weights[signature.inputs :]
        units, weights, hidden = store_lanes_last((wiring.units, weights, wiring.hidden))
        return cls(
            units=units,
            weights=weights,
            input_weights=input_weights,
            hidden=hidden,
            signature=signature,
        )

    def step(self, carry: Array | None, x: ArrayLike) -> tuple[Array | None, Array]:
        x = self._checked_input(x)
        signals = _Signals(self.units.start, [], x[:0] if carry is None else carry)
        if self.input_weights is not None:
            signals = signals._replace(totals=jnp.dot(self.input_weights, x, precision="highest"))
        elif len(x) <= _FEW_INPUTS:
            # An observation that was stacked from scalars then never has to exist as an array.
            signals = signals._replace(scalars=list(x))
        else:
            signals = signals._replace(rows=jnp.concatenate([x, signals.rows]))
        return _step(self.replace(input_weights=None), signals)

    def _propagate(self, signals: _Signals, *, early_exit: bool) -> tuple[Array | None, Array]:
        """One step. All arrays may have lanes on trailing axes."""
        outputs, size = self.signature.outputs, len(self.units.bias)
        # Fused into a push, whatever computes a signal would run again for every unit.
        scalars, rows = materialise((signals.scalars, signals.rows))
        lanes = (rows.shape[1:], *(scalar.shape for scalar in scalars))
        shape = jnp.broadcast_shapes(self.weights.shape[1:], signals.totals.shape, *lanes)
        totals = jnp.broadcast_to(signals.totals, shape)
        for row, scalar in enumerate(scalars):
            totals = self._push(totals, self.weights[row], scalar)

        def push_known(row: Array, totals: Array) -> Array:
            return self._push(totals, _row(self.weights, len(scalars) + row), _row(rows, row))

        def fire(unit: Array, totals: Array) -> Array:
            own, total = jax.tree.map(lambda rows: _row(rows, unit), (self.units, totals))
            weights = _row(self.weights, len(scalars) + len(rows) - outputs + unit)
            return self._push(totals, weights, materialise(self._hidden_values(own, total)))

        def loop(start: int, stop: int, idle: Array | int, body: Callable, totals: Array) -> Array:
            """The last `idle` turns would change nothing."""
            if start == stop:
                return totals
            if early_exit:
                return jax.lax.fori_loop(start, stop - idle, body, totals)
            return jax.lax.fori_loop(start, stop, body, totals, unroll=_UNROLLED_ON_ACCELERATORS)

        unused = size - outputs - self.hidden.max()
        totals = loop(0, len(rows), unused if self.signature.recurrent else 0, push_known, totals)
        return self._finish(loop(outputs, size, unused, fire, totals))

    def _push(self, totals: Array, weights: Array, value: Array) -> Array:
        options = [AGGREGATIONS[name] for name in self.signature.aggregations]
        pushed = [option.combine(totals, weights * value) for option in options]
        # The mask keeps a value that is not finite from reaching units that it does not feed.
        return jnp.where(weights != 0, pick(self.units.aggregation, pushed), totals)


def _row(rows: Array, index: Array) -> Array:
    return jax.lax.dynamic_index_in_dim(rows, index, keepdims=False, allow_negative_indices=False)


_step = lanes_last(
    # On an accelerator the host would have to read the loop's bound at every turn.
    lambda network, signals: network._propagate(signals, early_exit=on_cpu()),
    functools.partial(DenseNetwork._propagate, early_exit=False),
)
