"""The first and last matrices of a wide network, of which one side is short."""

import functools
import operator

import jax.numpy as jnp
from jax import Array

from evojax_elm.core.struct import static
from evojax_elm.core.trees import materialise
from evojax_elm.encodings.network.matrices import Matrix

_SHORT = 8


class ThinMatrix(Matrix):
    """Held with its long side last, along which a CPU vectorises."""

    rows: Array
    is_transposed: bool = static()

    @classmethod
    def if_thin(cls, matrix: Array) -> ThinMatrix | Array:
        if min(matrix.shape) > _SHORT:
            return matrix
        is_tall = len(matrix) > _SHORT
        return cls(rows=materialise(matrix.T if is_tall else matrix), is_transposed=is_tall)

    def plain(self) -> Array:
        return self.rows.T if self.is_transposed else self.rows

    def times(self, x: Array, transposed: bool) -> Array:
        if transposed != self.is_transposed:
            return jnp.moveaxis(jnp.tensordot(self.rows, materialise(x), (1, -1)), 0, -1)
        entries = materialise(jnp.split(x, len(self.rows), -1))
        return functools.reduce(operator.add, map(operator.mul, entries, self.rows, strict=True))
