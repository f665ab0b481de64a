"""A regular grid."""

import math
from typing import Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.settings import Size
from evojax_elm.core.struct import static
from evojax_elm.qd.cells.protocol import Cells


class Grid(Cells):
    """`shape` gives the cells along each descriptor. They are numbered in row-major order."""

    shape: tuple[Size, ...] = static((100, 100))

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    def check(self, dims: int) -> None:
        if len(self.shape) != dims:
            raise ConfigurationError(
                f"Grid.shape has {len(self.shape)} axes, but the descriptor has {dims}; give one "
                "size for each, or use CVT"
            )

    def locate(self, positions: Array, valid: Array) -> tuple[Array, Self]:
        return flat_index(coordinates(positions, self.shape), self.shape), self


def coordinates(positions: Array, shape: tuple[int, ...]) -> Array:
    sizes = np.array(shape, np.int32)
    return jnp.minimum((positions * sizes).astype(jnp.int32), sizes - 1)


def flat_index(coordinates: Array, shape: tuple[int, ...]) -> Array:
    index = coordinates[..., 0]
    for axis, size in enumerate(shape[1:], 1):
        index = index * size + coordinates[..., axis]
    return index
