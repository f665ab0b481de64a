"""Cells that are founded wherever a new kind of behaviour turns up."""

import math
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.core.settings import Positive, Size
from evojax_elm.core.struct import static
from evojax_elm.qd.cells.grid import coordinates, flat_index
from evojax_elm.qd.cells.nearest import nearest, nearest_of, squared_distance
from evojax_elm.qd.cells.protocol import Cells

_MOST_INDEXED_DIMS, _MOST_BUCKETS = 3, 2**24


class Unstructured(Cells):
    """A descriptor farther than `distance` from every cell founds a new one, anchored there.

    Any other competes in the cell of the nearest anchor, as all do once `capacity` is used up.
    Anchors never move, so elites cannot drift together, and none is ever evicted. Up to three
    dimensions, the cost does not grow with the cells.

    Attributes:
        distance: With each axis measured as a share of its range. By default such that about
            `capacity` cells cover all of the range.
    """

    capacity: Size = static(4096)
    distance: Positive | None = static(None)
    _anchors: Any = None
    _founded: Any = None
    _owners: Any = None  # A grid so fine that a bucket holds at most one anchor; −1 for none.

    @property
    def count(self) -> int:
        return self.capacity

    def built(self, dims: int) -> Self:
        # In many dimensions, random points lie about √(dims / 6) apart.
        usual = 0.9 * max(1, (dims / 6) ** 0.5) * self.capacity ** (-1 / dims)
        distance = self.distance or usual
        side = math.floor(dims**0.5 / distance) + 1
        indexed = dims <= _MOST_INDEXED_DIMS and side**dims <= _MOST_BUCKETS
        return self._with(
            distance=distance,
            _anchors=jnp.zeros((self.capacity, dims)),
            _founded=jnp.int32(0),
            _owners=jnp.full((side,) * dims, -1, jnp.int32) if indexed else None,
        )

    def locate(self, positions: Array, valid: Array) -> tuple[Array, Self]:
        assert self.distance is not None
        reach, lanes = self.distance**2, positions.T

        def waiting(gap: Array) -> Array:
            return valid & (gap > reach)

        def found_one(carry: Any) -> Any:
            cell, gap, founded, founders = carry
            founder = waiting(gap).argmax()
            new_gap = squared_distance(lanes, positions[founder][:, None])
            cell = jnp.where(new_gap < gap, founded, cell)
            return cell, jnp.minimum(gap, new_gap), founded + 1, founders.at[founder].set(True)

        cell, gap, founded, founders = jax.lax.while_loop(
            lambda carry: waiting(carry[1]).any() & (carry[2] < self.capacity),
            found_one,
            (*self._nearest_within_reach(positions), self._founded, jnp.zeros_like(valid)),
        )
        cells = self._with_anchors(positions, cell, founders)._with(_founded=founded)
        if self._owners is None:
            return cell, cells
        searched = jax.lax.cond(
            waiting(gap).any(), lambda: nearest(cells._anchors, founded, positions)[0], lambda: cell
        )
        return searched, cells

    def _nearest_within_reach(self, positions: Array) -> tuple[Array, Array]:
        if self._owners is None:
            return nearest(self._anchors, self._founded, positions)
        shape = self._owners.shape
        span = math.ceil((self.distance or 0) * shape[0])
        offsets = (
            np.indices((2 * span + 1,) * len(shape), np.int32).reshape(len(shape), -1).T - span
        )
        around = (coordinates(positions, shape)[:, None] + offsets).clip(0, shape[0] - 1)
        return nearest_of(self._anchors, self._owners.ravel()[flat_index(around, shape)], positions)

    def _with_anchors(self, positions: Array, cell: Array, founders: Array) -> Self:
        anchors = self._anchors.at[jnp.where(founders, cell, self.capacity)].set(
            positions, mode="drop"
        )
        if (owners := self._owners) is not None:
            place = jnp.where(founders[:, None], coordinates(positions, owners.shape), len(owners))
            owners = owners.at[tuple(place.T)].set(cell, mode="drop")
        return self._with(_anchors=anchors, _owners=owners)
