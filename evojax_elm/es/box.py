"""Bounds, as a smooth map from all of space onto the box.

A search never sees them. Space is mirrored at the walls, and bends quadratically just before each,
so an optimum on a wall becomes an ordinary smooth one. Nothing is resampled or penalised.
"""

import jax.numpy as jnp
from jax import Array

from evojax_elm.core.struct import Struct

_BEND = 0.02  # Of the width.
_OPEN_WIDTH = 4.0  # What a coordinate without two walls counts as.


class Box(Struct):
    """An open side has a wall too far away to matter, so that all of this stays finite.

    Attributes:
        unit: What one unit of the search measures along each coordinate. It is 1 for the widest,
            and less for narrower ones.
        bend: How far the bend reaches to either side of a wall.
        width: Of the widest coordinate.
        closed: Whether all coordinates have two walls.
    """

    low: Array
    high: Array
    unit: Array
    bend: Array
    width: Array
    closed: Array

    @classmethod
    def of(cls, low: Array, high: Array) -> Box:
        far = jnp.finfo(low.dtype).max / 16
        closed = (low > -far) & (high < far)
        low, high = jnp.maximum(low, -far), jnp.minimum(high, far)
        widths = jnp.where(closed, high - low, _OPEN_WIDTH)
        unit = jnp.where(closed, widths / widths.max(), 1)
        # In a very wide box, the bend must not swallow an optimum that is merely near a wall.
        bend = _BEND * jnp.minimum(widths, _OPEN_WIDTH * (1 + jnp.minimum(abs(low), abs(high))))
        return cls(
            low=low, high=high, unit=unit, bend=bend, width=widths.max(), closed=closed.all()
        )

    def mirrored(self, point: Array) -> Array:
        """The point of the first mirror image that has the same value."""
        return self._mirrored(point * self.unit) / self.unit

    def value(self, point: Array) -> Array:
        x = self._mirrored(point * self.unit)
        above, below = x - (self.low - self.bend), (self.high + self.bend) - x
        gap = jnp.minimum(above, below)
        depth = gap * (gap / (4 * self.bend))
        bent = jnp.where(above < below, self.low + depth, self.high - depth)
        return jnp.clip(jnp.where(gap < 2 * self.bend, bent, x), self.low, self.high)

    def point(self, value: Array) -> Array:
        """The inverse of `value`."""
        value = jnp.clip(value, self.low, self.high)
        above, below = value - self.low, self.high - value
        depth = jnp.minimum(above, below)
        offset = self.bend * (2 * jnp.sqrt(depth / self.bend) - 1)
        bent = jnp.where(above < below, self.low + offset, self.high - offset)
        return jnp.where(depth < self.bend, bent, value) / self.unit

    def _mirrored(self, x: Array) -> Array:
        # Every step leaves a point inside exactly as it is, so the box costs no precision.
        low, high = self.low - self.bend, self.high + self.bend
        period = 2 * (high - low)
        x -= period * jnp.round((x - (low + high) / 2) / period)
        return jnp.where(x < low, 2 * low - x, jnp.where(x > high, 2 * high - x, x))
