"""Small matrices that differ between individuals, multiplied for many individuals at once."""

import functools
import operator

import jax.numpy as jnp
from jax import Array

from evojax_elm.core.lanes import lanes_last
from evojax_elm.encodings.network.matrices import Matrix

# A product unrolls over its rows. Longer ones are better left to a library's kernel.
LONGEST_SIDE = 32


class LaneMatrix(Matrix):
    """`array` has been through `store_lanes_last`."""

    array: Array

    def plain(self) -> Array:
        return self.array

    def times(self, x: Array, transposed: bool) -> Array:
        array = self.array.T if transposed else self.array
        if x.size != len(array):
            return x @ array
        return _product(x.ravel(), array).reshape(*x.shape[:-1], -1)


def _row_by_row(x: Array, matrix: Array) -> Array:
    return functools.reduce(operator.add, (x[i] * matrix[i] for i in range(len(matrix))))


_product = lanes_last(_row_by_row, jnp.matmul)
