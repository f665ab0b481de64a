"""The cart-pole that starts hanging down."""

import math
from typing import Any

import jax.numpy as jnp
from jax import Array

from evojax_elm.core.random import normal_from, uniform
from evojax_elm.tasks.actions import Continuous
from evojax_elm.tasks.control import Control

_GRAVITY, _FORCE, _FRICTION, _DT = 9.82, 10.0, 0.1, 0.01
_POLE_MASS, _TOTAL_MASS, _LENGTH, _TRACK = 0.5, 1.0, 0.6, 2.4


class CartPoleSwingUp(Control):
    """Swing a uniform rod up and hold it over the middle of the track, for 1,000 steps of 0.01 s.

    The observation is (x, ẋ, cos θ, sin θ, θ̇). A step earns (1 + cos θ) / 2 × cos(πx / 4.8), and
    leaving the track ends the episode. The target of 850 needs the pole up within 1.5 s or so.
    """

    @property
    def actions(self) -> Continuous:
        return Continuous(shape=(), bounds=(-_FORCE, _FORCE))

    @property
    def target(self) -> float:
        return 0.85 * self.max_steps

    def reset(self, key: Array) -> tuple[Any, Any]:
        x, velocity, angle, spin = 0.2 * normal_from(uniform(key, 4))
        state = x, velocity, angle + math.pi, spin
        return state, _observation(state)

    def step(self, key: Array, state: Any, action: Array) -> tuple[Any, Any, Any, Any]:
        x, velocity, angle, spin = state
        sin, cos = jnp.sin(angle), jnp.cos(angle)
        moment = _POLE_MASS * _LENGTH / 2
        push = action - _FRICTION * velocity - moment * spin**2 * sin
        linear = (push + 0.75 * _POLE_MASS * _GRAVITY * sin * cos) / (
            _TOTAL_MASS - 0.75 * _POLE_MASS * cos**2
        )
        angular = 1.5 / _LENGTH * (_GRAVITY * sin + linear * cos)
        x += _DT * velocity
        state = x, velocity + _DT * linear, angle + _DT * spin, spin + _DT * angular
        observation = _observation(state)
        reward = (1 + observation[2]) / 2 * jnp.cos(math.pi / 2 / _TRACK * x)
        return state, observation, reward, jnp.abs(x) > _TRACK


def _observation(state: Any) -> tuple[Array, ...]:
    x, velocity, angle, spin = state
    sin, cos = jnp.sin(angle), jnp.cos(angle)
    return x, velocity, cos, sin, spin
