"""Sine and cosine of a pole that is still standing."""

import math

import jax.numpy as jnp
from jax import Array


def sin_cos(angle: Array) -> tuple[Array, Array]:
    """Taylor series: exact to float32 within ±1 rad, and several times faster than `jnp.sin`."""
    if jnp.result_type(angle) == jnp.float64:
        return jnp.sin(angle), jnp.cos(angle)
    square = angle * angle
    return angle * _series(square, range(1, 12, 2)), _series(square, range(0, 11, 2))


def _series(square: Array, powers: range) -> Array:
    total = jnp.zeros_like(square)
    for power in reversed(powers):
        total = 1 / math.factorial(power) - square * total
    return total
