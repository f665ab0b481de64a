"""Sines and cosines that vectorise on a CPU, where `jnp.sin` does not."""

import math

import jax.numpy as jnp
from jax import Array

_HALF_PI_HEAD = 201 / 128


def sin_cos(angle: Array) -> tuple[Array, Array]:
    """Taylor series: exact to float32 within ±1 rad, and several times faster than `jnp.sin`."""
    if jnp.result_type(angle) == jnp.float64:
        return jnp.sin(angle), jnp.cos(angle)
    square = angle * angle
    return angle * _series(square, range(1, 12, 2)), _series(square, range(0, 11, 2))


def sin_cos_of_any(angle: Array) -> tuple[Array, Array]:
    """As `sin_cos`, for any angle below 10,000 rad."""
    if jnp.result_type(angle) == jnp.float64:
        return sin_cos(angle)
    turns = jnp.round(angle * (2 / math.pi))
    # π/2 in two parts, of which the first multiplies without rounding.
    sin, cos = sin_cos(angle - turns * _HALF_PI_HEAD - turns * (math.pi / 2 - _HALF_PI_HEAD))
    quadrant = turns.astype(jnp.int32)
    sin, cos = jnp.where(quadrant & 1, cos, sin), jnp.where(quadrant & 1, -sin, cos)
    return jnp.where(quadrant & 2, -sin, sin), jnp.where(quadrant & 2, -cos, cos)


def wrapped(angle: Array) -> Array:
    """The same direction, within ±π."""
    return angle - 2 * math.pi * jnp.round(angle / (2 * math.pi))


def _series(square: Array, powers: range) -> Array:
    total = jnp.zeros_like(square)
    for power in reversed(powers):
        total = 1 / math.factorial(power) - square * total
    return total
