"""Uneven ground."""

import math

import jax.numpy as jnp
from jax import Array

from evojax_elm.core.settings import Finite, NonNegative, Positive, Settings
from evojax_elm.core.trigonometry import with_fast_sines

# (Share of the height, frequency). The frequencies have no common period, so nothing repeats.
_WAVES = ((0.7, 1.0), (0.3, 1 + math.sqrt(2)))


class Hills(Settings):
    """Smooth rolling ground, in world units.

    Attributes:
        height: From the lowest possible point to the highest.
        wavelength: Of the main hills.
        shift: Where along them the walker starts.
    """

    height: NonNegative = 8.0
    wavelength: Positive = 100.0
    shift: Finite = 0.0

    def __call__(self, x: Array) -> tuple[Array, Array]:
        """The ground's level and slope at `x`."""

        def ground(x: Array) -> tuple[Array, Array]:
            level = slope = jnp.zeros_like(x)
            for share, frequency in _WAVES:
                rate, size = 2 * math.pi * frequency / self.wavelength, share * self.height / 2
                level -= size * jnp.cos(rate * (x + self.shift))
                slope += size * rate * jnp.sin(rate * (x + self.shift))
            return level, slope

        return with_fast_sines(ground, x)
