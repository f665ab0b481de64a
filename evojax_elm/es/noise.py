"""A generation's random directions, without a population × parameters matrix.

Row i is a slice of one fresh table of normal draws, starting at `i * stride`, times one vector of
random signs. Where rows overlap, the signs leave all entries of all rows pairwise uncorrelated, and
each row is exactly standard normal. Short rows do not overlap, and are then independent.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.batches import batch_for
from evojax_elm.core.random import normal_from, split, uniform
from evojax_elm.core.sharing import devices, summed
from evojax_elm.core.struct import Struct, static

# So many draws cost little beside a generation, and rows overlap only beyond them.
_CHEAP_DRAWS = 2**15
_SHORTEST_STRIDE = 64


class Noise(Struct):
    table: Array
    signs: Array | None
    rows: int = static()
    length: int = static()

    @classmethod
    def draw(cls, key: Array, rows: int, length: int) -> Noise:
        stride = _stride(rows, length)
        table_key, sign_key = split(key)
        table = normal_from(uniform(table_key, (rows - 1) * stride + length))
        signs = None if stride == length else jnp.where(uniform(sign_key, length) < 0.5, -1.0, 1.0)
        return cls(table=table, signs=signs, rows=rows, length=length)

    def redrawn(self, key: Array) -> Noise:
        return self.draw(key, self.rows, self.length)

    def row(self, index: Array) -> Array:
        start = index * _stride(self.rows, self.length)
        row = jax.lax.dynamic_slice_in_dim(self.table, start, self.length)
        return row if self.signs is None else row * self.signs

    def matrix(self) -> Array:
        if self.signs is None:
            return self.table.reshape(self.rows, self.length)
        return jax.vmap(self.row)(jnp.arange(self.rows))

    def total(self, term: Callable[[Array, Any], Any], weights: Any, least: int = 1) -> Any:
        """The sum of `term(rows, their weights)` over batches of at `least` so many rows.

        `weights` is a pytree with one entry for each row. Zero weights must give a zero term.
        """
        each = -(-self.rows // devices())
        batches = -(-each // max(batch_for(self.length), least))
        size = -(-each // batches)
        if size == self.rows:
            return term(self.matrix(), weights)

        def batch(number: Array | int) -> Any:
            index = number * size + jnp.arange(size)
            own = jax.tree.map(lambda w: w.at[index].get(mode="fill", fill_value=0), weights)
            return term(jax.vmap(self.row)(index), own)

        def share(device: Array | int) -> Any:
            def add(number: Array, sums: Any) -> Any:
                return jax.tree.map(jnp.add, sums, batch(device * batches + number))

            nothing = jax.tree.map(jnp.zeros_like, jax.eval_shape(batch, jnp.int32(0)))
            return jax.lax.fori_loop(0, batches, add, nothing)

        return summed(share)

    def weighted_sum(self, weights: Array) -> Array:
        """Σ weightsᵢ rowᵢ."""
        return self.total(lambda rows, weights: dot(weights, rows), weights)


def dot(first: Array, second: Array) -> Array:
    """A matrix product in full precision, which accelerators do not give by default."""
    return jnp.matmul(first, second, precision="highest")


def _stride(rows: int, length: int) -> int:
    return min(length, max(_CHEAP_DRAWS // rows, _SHORTEST_STRIDE))
