"""A maze in which heading for the goal leads into a dead end."""

import functools
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.core.settings import Size
from evojax_elm.core.struct import static
from evojax_elm.core.trees import materialise
from evojax_elm.tasks.actions import Continuous
from evojax_elm.tasks.control import Control, Episode

_SPEED, _TURN, _RADIUS, _GOAL_RADIUS = 0.015, 0.35, 0.02, 0.04
_RAYS, _RANGE = np.radians([-90, -45, 0, 45, 90]), 0.5


class Maze(Control):
    """Steer a robot through the unit square, after the hard maze of Lehman and Stanley (2011).

    It sees five distances to walls, and the goal's direction from its own heading. Its actions are
    speed and turn. Fitness is how much nearer the goal it ends, plus 1 for reaching it. The
    descriptor is where it ends.
    """

    start: ClassVar[tuple[float, float]] = (0.12, 0.1)
    goal: ClassVar[tuple[float, float]] = (0.12, 0.9)
    # (x₀, y₀, x₁, y₁), each along an axis.
    walls: ClassVar[tuple[tuple[float, float, float, float], ...]] = (
        *((0, 0, 1, 0), (0, 1, 1, 1), (0, 0, 0, 1), (1, 0, 1, 1)),
        *((0, 0.75, 0.7, 0.75), (0.3, 0.25, 0.3, 0.75), (0.3, 0.25, 0.45, 0.25)),
        *((0.65, 0, 0.65, 0.25), (0.5, 0.5, 1, 0.5), (0.5, 0.86, 0.5, 1), (0.28, 0.75, 0.28, 0.88)),
    )

    max_steps: Size = static(300)
    descriptor_bounds: Any = ((0, 0), (1, 1))

    @property
    def actions(self) -> Continuous:
        return Continuous(shape=(2,))

    @property
    def noisy(self) -> bool:
        return False

    @property
    def target(self) -> float:
        return 1.0

    @property
    def qd_offset(self) -> float:
        return -0.5

    def reset(self, key: Array) -> tuple[Any, Any]:
        state = *map(jnp.asarray, self.start), jnp.asarray(np.pi / 2)
        return state, self._observation(*state)

    def step(self, key: Array, state: Any, action: Array) -> tuple[Any, Any, Any, Any]:
        x, y, heading = state
        heading += _TURN * action[1]
        new_x, new_y = materialise(
            (x + _SPEED * action[0] * jnp.cos(heading), y + _SPEED * action[0] * jnp.sin(heading))
        )
        blocked = self._touches_a_wall(new_x, new_y)
        state = materialise((jnp.where(blocked, x, new_x), jnp.where(blocked, y, new_y), heading))
        left = self._to_goal(*state[:2])
        arrived = left < _GOAL_RADIUS
        return state, self._observation(*state), self._to_goal(x, y) - left + arrived, arrived

    def describe(self, episode: Episode) -> Array:
        return super().describe(episode) if self.descriptor else jnp.stack(episode.state[:2])

    def _to_goal(self, x: Array, y: Array) -> Array:
        return jnp.sqrt((x - self.goal[0]) ** 2 + (y - self.goal[1]) ** 2)

    def _touches_a_wall(self, x: Array, y: Array) -> Array:
        gaps = (
            (x - jnp.clip(x, x0, x1)) ** 2 + (y - jnp.clip(y, y0, y1)) ** 2
            for x0, y0, x1, y1 in self.walls
        )
        return functools.reduce(jnp.minimum, gaps) < _RADIUS**2

    def _observation(self, x: Array, y: Array, heading: Array) -> tuple[Array, ...]:
        cos, sin = materialise((jnp.cos(heading), jnp.sin(heading)))
        rays = [
            (cos * c - sin * s, sin * c + cos * s)
            for c, s in zip(np.cos(_RAYS).tolist(), np.sin(_RAYS).tolist(), strict=True)
        ]
        far = jnp.maximum(self._to_goal(x, y), _GOAL_RADIUS)
        east, north = (self.goal[0] - x) / far, (self.goal[1] - y) / far
        bearing = east * cos + north * sin, north * cos - east * sin
        return materialise((*(self._sight(x, y, *ray) / _RANGE for ray in rays), *bearing))

    def _sight(self, x: Array, y: Array, dx: Array, dy: Array) -> Array:
        nearest, per_x, per_y = jnp.asarray(_RANGE), 1 / dx, 1 / dy
        for x0, y0, x1, y1 in self.walls:
            distance = (x0 - x) * per_x if x0 == x1 else (y0 - y) * per_y
            along, low, high = (
                (y + distance * dy, y0, y1) if x0 == x1 else (x + distance * dx, x0, x1)
            )
            hits = (distance >= 0) & (along >= low) & (along <= high)
            nearest = jnp.where(hits, jnp.minimum(nearest, distance), nearest)
        return nearest
