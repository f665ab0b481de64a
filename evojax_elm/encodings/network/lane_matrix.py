"""Small matrices that differ between individuals, multiplied for many individuals at once."""

import functools
import operator

from jax import Array

from evojax_elm.core.lanes import lanes_last, store_lanes_last
from evojax_elm.core.trees import materialise
from evojax_elm.encodings.network.matrices import Matrix

# A product unrolls over its inputs. Longer ones are better left to a library's kernel.
LONGEST_SIDE = 32
_MOST_SCALARS = 8


class LaneMatrix(Matrix):
    """Held transposed, so that the weights of one output do not compete for one set of a cache."""

    columns: Array

    @classmethod
    def of(cls, matrix: Array) -> LaneMatrix:
        return cls(columns=store_lanes_last(matrix.T))

    def plain(self) -> Array:
        return self.columns.T

    def times(self, x: Array, transposed: bool) -> Array:
        columns = self.columns.T if transposed else self.columns
        if x.size != columns.shape[1]:
            return x @ columns.T
        # A short input, such as an observation, is mostly stacked scalars. Those vectorise.
        entries = materialise(list(x.ravel())) if x.size <= _MOST_SCALARS else x.ravel()
        return _product(entries, columns).reshape(*x.shape[:-1], -1)


def _unrolled(x: Array | list[Array], columns: Array) -> Array:
    return functools.reduce(operator.add, (x[i] * columns[:, i] for i in range(len(x))))


_product = lanes_last(_unrolled, _unrolled)
