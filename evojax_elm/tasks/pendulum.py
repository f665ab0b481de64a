"""The pendulum."""

import math
from typing import Any

import jax.numpy as jnp
from jax import Array

from evojax_elm.core.random import uniform
from evojax_elm.core.settings import Size
from evojax_elm.core.struct import static
from evojax_elm.core.trigonometry import wrapped
from evojax_elm.tasks.actions import Continuous
from evojax_elm.tasks.control import Control

_GRAVITY, _TORQUE, _FASTEST, _DT = 10.0, 2.0, 8.0, 0.05


class Pendulum(Control):
    """Swing a rod upright with a weak motor, as in Gymnasium's Pendulum-v1.

    The observation is (cos θ, sin θ, θ̇). Starts differ so much that individuals share theirs.
    """

    max_steps: Size = static(200)
    episodes: Size = static(4)
    common_episodes: bool = static(True)

    @property
    def actions(self) -> Continuous:
        return Continuous(shape=(), bounds=(-_TORQUE, _TORQUE))

    def reset(self, key: Array) -> tuple[Any, Any]:
        angle, spin = 2 * uniform(key, 2) - 1
        return _observed(math.pi * angle, spin)

    def step(self, key: Array, state: Any, action: Array) -> tuple[Any, Any, Any, Any]:
        angle, spin = state
        cost = angle**2 + 0.1 * spin**2 + 0.001 * action**2
        spin += _DT * (1.5 * _GRAVITY * jnp.sin(angle) + 3 * action)
        spin = jnp.clip(spin, -_FASTEST, _FASTEST)
        return *_observed(wrapped(angle + _DT * spin), spin), -cost, False


def _observed(angle: Array, spin: Array) -> tuple[Any, Any]:
    sin, cos = jnp.sin(angle), jnp.cos(angle)
    return (angle, spin), (cos, sin, spin)
