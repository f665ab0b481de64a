"""A graph as a list of connections: the form whose memory is linear in the genes.

A sweep updates every unit from the present values at once. After as many sweeps as the graph is
deep, all values are final.
"""

import functools
from typing import Self

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from evojax_elm.core.lanes import across_lanes, with_derivatives_of
from evojax_elm.encodings.graph.functions import AGGREGATIONS, pick
from evojax_elm.encodings.graph.genome import Signature
from evojax_elm.encodings.graph.wiring import GraphNetwork, Wiring, known_signals


class SparseNetwork(GraphNetwork):
    signal: Array  # int32 [connections]
    unit: Array  # int32 [connections]
    weight: Array  # float [connections]
    fed: Array  # bool [units], whether any connection leads there
    depth: Array  # int32 [], the most connections on a forward path

    @classmethod
    def build(cls, wiring: Wiring, signature: Signature) -> Self:
        size = len(wiring.units.bias)
        known = jnp.zeros(known_signals(signature, size), jnp.int32)

        def deepen(carry: tuple[Array, Array]) -> tuple[Array, Array]:
            levels = carry[0]
            reached = jnp.concatenate([known, levels])[wiring.signal] + 1
            deeper = levels.at[wiring.unit].max(reached, mode="drop")
            return deeper, (deeper != levels).any()

        start = (jnp.ones(size, jnp.int32), jnp.asarray(True))
        levels, _ = jax.lax.while_loop(lambda carry: across_lanes(carry[1]), deepen, start)
        return cls(
            units=wiring.units,
            signal=wiring.signal,
            unit=wiring.unit,
            weight=wiring.weight,
            fed=jnp.zeros(size, bool).at[wiring.unit].set(True, mode="drop"),
            depth=levels.max(),
            signature=signature,
        )

    def step(self, carry: Array | None, x: ArrayLike) -> tuple[Array | None, Array]:
        known = [self._checked_input(x)] + ([] if carry is None else [carry])
        return self._finish(_totals(self, jnp.concatenate(known)))

    def _swept(self, known: Array, totals: Array) -> Array:
        options = [AGGREGATIONS[name] for name in self.signature.aggregations]
        hidden = self._hidden_values(self.units, totals)
        terms = self.weight * jnp.concatenate([known, hidden])[self.signal]
        folded = [option.segment(terms, self.unit, len(self.fed)) for option in options]
        return jnp.where(self.fed, pick(self.units.aggregation, folded), 0)


def _sweeps(network: SparseNetwork, known: Array, *, early_exit: bool) -> Array:
    sweeps, start = across_lanes(network.depth), jnp.zeros_like(network.units.bias)
    sweep = functools.partial(network._swept, known)
    if early_exit:
        return jax.lax.fori_loop(0, sweeps, lambda _, totals: sweep(totals), start)

    # A gradient needs a fixed number of turns, of which most are skipped.
    def turn(number: Array, totals: Array) -> Array:
        return jax.lax.cond(number < sweeps, sweep, lambda totals: totals, totals)

    return jax.lax.fori_loop(0, len(start) - network.signature.outputs + 1, turn, start)


_totals = with_derivatives_of(
    functools.partial(_sweeps, early_exit=False), functools.partial(_sweeps, early_exit=True)
)
