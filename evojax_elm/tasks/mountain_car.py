"""The mountain car."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from evojax_elm.core.random import uniform
from evojax_elm.core.settings import Size
from evojax_elm.core.struct import static
from evojax_elm.tasks.actions import Continuous
from evojax_elm.tasks.control import Control

_WALL, _FLAG, _END = -1.2, 0.45, 0.6
_POWER, _SLOPE, _FASTEST = 0.0015, 0.0025, 0.07


class MountainCarContinuous(Control):
    """Rock a weak car up a hill, as in Gymnasium's MountainCarContinuous-v0.

    The observation is (x, ẋ). Force costs and only the flag pays, so standing still is a trap. The
    velocity is too small for a fresh network to notice, which is why `normalize` is on.
    """

    max_steps: Size = static(999)
    normalize: bool = static(True)

    @property
    def actions(self) -> Continuous:
        return Continuous(shape=())

    @property
    def target(self) -> float:
        return 90.0

    def reset(self, key: Array) -> tuple[Any, Any]:
        state = 0.2 * uniform(key) - 0.6, jnp.zeros(())
        return state, state

    def step(self, key: Array, state: Any, action: Array) -> tuple[Any, Any, Any, Any]:
        x, velocity = state
        velocity += _POWER * action - _SLOPE * jnp.cos(3 * x)
        velocity = jnp.clip(velocity, -_FASTEST, _FASTEST)
        x = jnp.clip(x + velocity, _WALL, _END)
        velocity = jnp.where(x <= _WALL, jnp.maximum(velocity, 0), velocity)
        arrived = (x >= _FLAG) & (velocity >= 0)
        return (x, velocity), (x, velocity), 100 * arrived - 0.1 * action**2, arrived
