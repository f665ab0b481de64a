"""The cart-pole."""

import math
from typing import Any

import jax.numpy as jnp
from jax import Array

from evojax_elm.core.random import uniform
from evojax_elm.core.settings import Size
from evojax_elm.core.struct import static
from evojax_elm.core.trigonometry import sin_cos
from evojax_elm.tasks.actions import Discrete
from evojax_elm.tasks.control import Control

_GRAVITY, _FORCE, _DT = 9.8, 10.0, 0.02
_POLE_MASS, _TOTAL_MASS, _HALF_LENGTH = 0.1, 1.1, 0.5
_TRACK, _FALLEN = 2.4, math.radians(12)


class CartPole(Control):
    """Balance a pole by pushing its cart left or right, with Gymnasium's CartPole-v1 dynamics.

    The observation is (x, ẋ, θ, θ̇). Each step earns 1. The task is solved when every test episode
    lasts `max_steps`, which is stricter than Gymnasium's mean of 475.
    """

    max_steps: Size = static(500)

    @property
    def actions(self) -> Discrete:
        return Discrete(count=2)

    @property
    def target(self) -> float:
        return float(self.max_steps)

    def reset(self, key: Array) -> tuple[Any, Any]:
        state = tuple(0.1 * uniform(key, 4) - 0.05)
        return state, state

    def step(self, key: Array, state: Any, action: Array) -> tuple[Any, Any, Any, Any]:
        x, velocity, angle, spin = state
        sin, cos = sin_cos(angle)
        moment = _POLE_MASS * _HALF_LENGTH
        push = (jnp.where(action == 1, _FORCE, -_FORCE) + moment * spin**2 * sin) / _TOTAL_MASS
        inertia = _HALF_LENGTH * (4 / 3 - _POLE_MASS / _TOTAL_MASS * cos**2)
        angular = (_GRAVITY * sin - cos * push) / inertia
        linear = push - moment / _TOTAL_MASS * angular * cos
        x, angle = x + _DT * velocity, angle + _DT * spin
        state = x, velocity + _DT * linear, angle, spin + _DT * angular
        return state, state, 1.0, (jnp.abs(x) > _TRACK) | (jnp.abs(angle) > _FALLEN)
