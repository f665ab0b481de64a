"""The acrobot."""

import math
from typing import Any

import jax.numpy as jnp
from jax import Array

from evojax_elm.core.random import uniform
from evojax_elm.core.settings import Size
from evojax_elm.core.struct import static
from evojax_elm.core.trees import materialise
from evojax_elm.core.trigonometry import wrapped
from evojax_elm.tasks.actions import Discrete
from evojax_elm.tasks.control import Control
from evojax_elm.tasks.integration import runge_kutta

_GRAVITY, _DT = 9.8, 0.2
_FASTEST_SHOULDER, _FASTEST_ELBOW = 4 * math.pi, 9 * math.pi


class Acrobot(Control):
    """Swing two links above a line with a motor at the elbow, as in Gymnasium's Acrobot-v1.

    The observation is (cos θ₁, sin θ₁, cos θ₂, sin θ₂, θ̇₁, θ̇₂). A step below the line costs 1.
    """

    max_steps: Size = static(500)

    @property
    def actions(self) -> Discrete:
        return Discrete(count=3)

    @property
    def target(self) -> float:
        return -100.0

    def reset(self, key: Array) -> tuple[Any, Any]:
        state = tuple(0.2 * uniform(key, 4) - 0.1)
        return state, _observation(state)

    def step(self, key: Array, state: Any, action: Array) -> tuple[Any, Any, Any, Any]:
        shoulder, elbow, shoulder_spin, elbow_spin = runge_kutta(
            lambda state: materialise(_rates(state, action - 1.0)), state, _DT
        )
        state = (
            wrapped(shoulder),
            wrapped(elbow),
            jnp.clip(shoulder_spin, -_FASTEST_SHOULDER, _FASTEST_SHOULDER),
            jnp.clip(elbow_spin, -_FASTEST_ELBOW, _FASTEST_ELBOW),
        )
        cos_1, sin_1, cos_2, sin_2, *_ = observation = _observation(state)
        above = sin_1 * sin_2 - cos_1 * cos_2 - cos_1 > 1
        return state, observation, above - 1.0, above


def _observation(state: Any) -> tuple[Array, ...]:
    return *(wave(angle) for angle in state[:2] for wave in (jnp.cos, jnp.sin)), *state[2:]


def _rates(state: Any, torque: Array) -> tuple[Array, ...]:
    """Both links have unit mass, length and inertia, and their centres halfway along."""
    cos_1, sin_1, cos_2, sin_2, spin_1, spin_2 = _observation(state)
    outer_weight = _GRAVITY / 2 * (sin_1 * cos_2 + cos_1 * sin_2)
    force_1 = sin_2 * spin_2 * (spin_1 + spin_2 / 2) - 1.5 * _GRAVITY * sin_1 - outer_weight
    force_2 = torque - sin_2 * spin_1**2 / 2 - outer_weight
    inertia_1, coupling, inertia_2 = 3.5 + cos_2, 1.25 + cos_2 / 2, 1.25
    determinant = inertia_1 * inertia_2 - coupling**2
    return (
        spin_1,
        spin_2,
        (inertia_2 * force_1 - coupling * force_2) / determinant,
        (inertia_1 * force_2 - coupling * force_1) / determinant,
    )
