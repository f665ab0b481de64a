"""A graph as a matrix: the fast form, used while the matrix is not much larger than the genome.

Every unit keeps a running total. Each signal in turn is pushed to all the totals at once; a hidden
unit's total is complete by the time its own turn comes. Hidden units fire in a few bands, each of
which pushes only to itself and what follows. The loops start at the first unit that any lane uses,
so their cost follows the networks, and their compile time is the same at any size.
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
_NARROWEST_BAND, _MOST_BANDS = 8, 4
_UNROLLED_ON_ACCELERATORS = 16


class _Signals(NamedTuple):
    """What is known before any node is evaluated, each part in the form that is fastest for it."""

    totals: Array  # [units]; holds the inputs' share already if a matrix product could add it
    scalars: list[Array]  # a few inputs, pushed in one pass
    inputs: Array | None  # or else the inputs, pushed one at a time
    carry: Array | None


class DenseNetwork(GraphNetwork):
    """A weight is exactly 0 where there is no connection."""

    input_weights: Array | None  # float [units, inputs], in place of their rows of `known_weights`
    known_weights: Array  # float [known signals, units]
    bands: list[Array]  # each float [hidden units of the band, units from its first on]
    hidden: Array  # int32 []

    @classmethod
    def build(cls, wiring: Wiring, signature: Signature) -> Self:
        size = len(wiring.units.bias)
        known, capacity = known_signals(signature, size), size - signature.outputs
        tiny = jnp.finfo(wiring.weight.dtype).tiny
        weight = wiring.weight + jnp.where(wiring.weight == 0, tiny, 0)
        weights = jnp.zeros((known + capacity, size), weight.dtype)
        weights = weights.at[wiring.signal, wiring.unit].set(weight, mode="drop")

        additive = all(AGGREGATIONS[name].combine is jnp.add for name in signature.aggregations)
        by_product = signature.inputs if additive and signature.inputs > _FEW_INPUTS else 0
        width = max(_NARROWEST_BAND, -(-capacity // _MOST_BANDS))
        starts = range(0, 0 if signature.synchronous else capacity, width)
        bands = [weights[known + at : known + at + width, at:] for at in starts]
        units, known_weights, bands, hidden = store_lanes_last(
            (wiring.units, weights[by_product:known], bands, wiring.hidden)
        )
        return cls(
            units=units,
            input_weights=weights[:by_product].T if by_product else None,
            known_weights=known_weights,
            bands=bands,
            hidden=hidden,
            signature=signature,
        )

    def step(self, carry: Array | None, x: ArrayLike) -> tuple[Array | None, Array]:
        x = self._checked_input(x)
        signals = _Signals(self.units.start, [], None, carry)
        if self.input_weights is not None:
            signals = signals._replace(totals=jnp.dot(self.input_weights, x, precision="highest"))
        elif len(x) <= _FEW_INPUTS:
            # An observation that was stacked from scalars then never has to exist as an array.
            signals = signals._replace(scalars=list(x))
        else:
            signals = signals._replace(inputs=x)
        return _step(self.replace(input_weights=None), signals)

    def _propagate(self, signals: _Signals, *, early_exit: bool) -> tuple[Array | None, Array]:
        """One step. All arrays may have lanes on trailing axes."""
        padding = len(self.units.bias) - self.signature.outputs - self.hidden.max()

        def loop(turns: int, idle: Array | int, body: Callable, totals: Array) -> Array:
            """The first `idle` turns would change nothing."""
            if early_exit:
                return jax.lax.fori_loop(jnp.maximum(idle, 0), turns, body, totals)
            return jax.lax.fori_loop(0, turns, body, totals, unroll=_UNROLLED_ON_ACCELERATORS)

        # Fused into a push, whatever computes a signal would run again for every unit.
        scalars, inputs, carry = materialise(signals[1:])
        lanes = [x.shape for x in scalars] + [x.shape[1:] for x in (inputs, carry) if x is not None]
        lanes += [x.shape for x in jax.tree.leaves(self.units)] + [x.shape[2:] for x in self.bands]
        shape = jnp.broadcast_shapes(self.known_weights.shape[1:], signals.totals.shape, *lanes)
        totals = jnp.broadcast_to(signals.totals, shape)
        for row, scalar in enumerate(scalars):
            totals = self._push(totals, self.known_weights[row], scalar)
        first_row = len(scalars)
        for values, idle in ((inputs, 0), (carry, padding)):
            if values is not None:
                push = functools.partial(self._push_known, first_row, values)
                totals, first_row = loop(len(values), idle, push, totals), first_row + len(values)

        finished, first = [], 0
        for band in self.bands:
            totals = loop(len(band), padding - first, functools.partial(self._fire, band), totals)
            finished.append(totals[: len(band)])
            totals, first = totals[len(band) :], first + len(band)
        return self._finish(jnp.concatenate([*finished, totals]))

    def _push_known(self, first_row: int, values: Array, index: Array, totals: Array) -> Array:
        return self._push(totals, _row(self.known_weights, first_row + index), _row(values, index))

    def _fire(self, band: Array, index: Array, totals: Array) -> Array:
        unit = len(self.units.bias) - len(totals) + index
        own = jax.tree.map(lambda rows: _row(rows, unit), self.units)
        value = materialise(self._hidden_values(own, _row(totals, index)))
        return self._push(totals, _row(band, index), value)

    def _push(self, totals: Array, weights: Array, value: Array) -> Array:
        """Add a signal to the totals of the last `len(totals)` units."""
        options = [AGGREGATIONS[name] for name in self.signature.aggregations]
        pushed = [option.combine(totals, weights * value) for option in options if option.combine]
        pushed_by_own = pick(self.units.aggregation[-len(totals) :], pushed)
        # The mask keeps a value that is not finite from reaching units that it does not feed.
        return jnp.where(weights != 0, pushed_by_own, totals)


def _row(rows: Array, index: Array) -> Array:
    return jax.lax.dynamic_index_in_dim(rows, index, keepdims=False, allow_negative_indices=False)


_step = lanes_last(
    # On an accelerator the host would have to read the loop's bound at every turn.
    lambda network, signals: network._propagate(signals, early_exit=on_cpu()),
    functools.partial(DenseNetwork._propagate, early_exit=False),
)
