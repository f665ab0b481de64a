"""Sines and cosines that vectorise on a CPU, where `jnp.sin` does not."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.lanes import on_cpu
from evojax_elm.core.replay import replayed

_HALF_PI_HEAD = 201 / 128


def sin_cos(angle: Array) -> tuple[Array, Array]:
    """Taylor series: exact to float32 within ±1 rad, and several times faster than `jnp.sin`."""
    if jnp.result_type(angle) == jnp.float64:
        return jnp.sin(angle), jnp.cos(angle)
    square = angle * angle
    return angle * _series(square, range(1, 12, 2)), _series(square, range(0, 11, 2))


def with_fast_sines(function: Callable[..., Any], *arguments: Any) -> Any:
    """`function(*arguments)`, with series for its float32 sines and cosines if on a CPU."""

    def series(equation: Any, operands: list[Array]) -> list[Array] | None:
        name = equation.primitive.name
        if name in ("sin", "cos") and equation.outvars[0].aval.dtype == jnp.float32:
            return [_sin_cos_of_any(jnp.asarray(operands[0], jnp.float32))[name == "cos"]]
        return None

    return replayed(function, arguments, series) if on_cpu() else function(*arguments)


@jax.jit  # Or each use would be traced again, in every pass that `vmap` makes over a loop.
def _sin_cos_of_any(angle: Array) -> tuple[Array, Array]:
    """As `sin_cos`, for any angle. The error stays within that of rounding the angle itself."""
    turns = jnp.round(angle * (2 / math.pi))
    # π/2 in two parts, of which the first multiplies without rounding.
    rest = angle - turns * _HALF_PI_HEAD - turns * (math.pi / 2 - _HALF_PI_HEAD)
    sin, cos = sin_cos(rest.clip(-1, 1))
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
