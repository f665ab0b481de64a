"""Two poles on one cart: the benchmark of Stanley and Miikkulainen (2002)."""

import itertools
import math
from typing import Annotated, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pydantic
from jax import Array

from evojax_elm.core.evaluation import Evaluation
from evojax_elm.core.network import Network
from evojax_elm.core.settings import Size
from evojax_elm.core.struct import static
from evojax_elm.core.task import Scoring
from evojax_elm.core.trees import materialise
from evojax_elm.core.trigonometry import sin_cos
from evojax_elm.tasks.actions import Continuous
from evojax_elm.tasks.control import Control
from evojax_elm.tasks.integration import runge_kutta

_GRAVITY, _FRICTION, _CART_MASS, _FORCE = -9.8, 2e-6, 1.0, 10.0
_MASSES, _HALF_LENGTHS = (0.1, 0.01), (0.5, 0.05)
_TRACK, _FALLEN = 2.4, math.radians(36)
_DT, _SUBSTEPS = 0.01, 2

_SHORT_EPISODE, _CALM_WINDOW = 1000, 100
_STARTS_TO_BALANCE = 200


class Poles(NamedTuple):
    x: Array
    velocity: Array
    long_angle: Array
    long_spin: Array
    short_angle: Array
    short_spin: Array


class DoublePole(Control):
    """Balance a long and a short pole with one force, for `max_steps` steps of 0.02 s.

    With velocities, fitness is the number of steps balanced, and the target is `max_steps`.

    Without them a network needs memory, and could get by with shaking the cart. It trains on
    Gruau's damping fitness over 1,000 steps, and each generation's champion is tested, along with
    the algorithm's nominees. The score is the number of 625 other starts from which it lasts 1,000
    steps, held at 199 unless it also lasts `max_steps` from the usual start. The target is 200.

    Attributes:
        start_angle: The long pole's first angle: 0.07 rad as in the authors' code, where their
            paper says 1°.
    """

    max_steps: Size = static(100_000)
    velocities: bool = static(True)
    start_angle: Annotated[float, pydantic.Field(gt=-_FALLEN, lt=_FALLEN)] = 0.07
    scoring: Scoring = Scoring(contenders=1, every=1)

    @property
    def actions(self) -> Continuous:
        return Continuous(shape=(), bounds=(-_FORCE, _FORCE))

    @property
    def memory(self) -> bool:
        return not self.velocities

    @property
    def noisy(self) -> bool:
        return False

    @property
    def proxy(self) -> bool:
        return not self.velocities

    @property
    def target(self) -> float:
        return float(self.max_steps if self.velocities else _STARTS_TO_BALANCE)

    def reset(self, key: Array) -> tuple[Poles, Any]:
        return self._start(jnp.zeros(4).at[2].set(self.start_angle))

    def step(self, key: Array, state: Poles, action: Array) -> tuple[Poles, Any, Array, Array]:
        for _ in range(_SUBSTEPS):
            state = runge_kutta(lambda state: _rates(state, action), state, _DT)
        standing = jnp.maximum(jnp.abs(state.long_angle), jnp.abs(state.short_angle)) <= _FALLEN
        standing &= jnp.abs(state.x) <= _TRACK
        return state, self._observe(state), standing, ~standing

    def evaluate(self, key: Array, phenotype: Network) -> Evaluation:
        if self.velocities:
            return super().evaluate(key, phenotype)

        def keep_motion(window: Array, time: Array, running: Array, state: Poles) -> Array:
            motion = sum(map(jnp.abs, state[:4]))
            place = time % _CALM_WINDOW
            return window.at[place].set(jnp.where(running, motion, window[place]))

        window = jnp.zeros(_CALM_WINDOW)
        episode = self.rollout(key, phenotype, self.reset(key), _SHORT_EPISODE, window, keep_motion)
        # The floor keeps poles that never move from dividing by zero, or passing the target.
        calm = jnp.where(
            episode.reward < _CALM_WINDOW, 0, 0.75 / jnp.maximum(episode.log.sum(), 0.01)
        )
        fitness = 0.1 * episode.reward / _SHORT_EPISODE + 0.9 * calm
        return self.outcome(episode, fitness)

    def score(self, key: Array, phenotype: Network) -> Evaluation:
        if self.velocities:
            return self.evaluate(key, phenotype)

        def lasts(start: tuple[Poles, Any], steps: int | Array) -> Array:
            return self.rollout(key, phenotype, start, steps).reward >= steps

        balanced = jax.vmap(lambda start: lasts(self._start(start), _SHORT_EPISODE))(
            _other_starts()
        ).sum()
        # The long episode can only matter once the count is high enough.
        endures = lasts(
            self.reset(key), jnp.where(balanced >= _STARTS_TO_BALANCE, self.max_steps, 0)
        )
        return Evaluation(fitness=jnp.where(endures, balanced, _STARTS_TO_BALANCE - 1))

    def _start(self, cart_and_long_pole: Array) -> tuple[Poles, Any]:
        state = Poles(*cart_and_long_pole, jnp.zeros(()), jnp.zeros(()))  # type: ignore[call-arg]
        return state, self._observe(state)

    def _observe(self, state: Poles) -> tuple[Array, ...]:
        scaled = tuple(
            value / scale for value, scale in zip(state, (4.8, 2, 0.52, 2, 0.52, 2), strict=True)
        )
        return scaled if self.velocities else scaled[::2]


def _other_starts() -> Array:
    limits = (2.16, 1.35, math.radians(3.6), math.radians(8.6))
    fractions = np.array(list(itertools.product((0.05, 0.25, 0.5, 0.75, 0.95), repeat=4)))
    return jnp.asarray((2 * fractions - 1) * limits, float)


def _rates(state: Poles, force: Array) -> Poles:
    """The time derivative of the state."""
    angles, spins = state[2::2], state[3::2]
    total_force, total_mass, poles = force, jnp.asarray(_CART_MASS), []
    for mass, length, angle, spin in zip(_MASSES, _HALF_LENGTHS, angles, spins, strict=True):
        sin, cos = sin_cos(angle)
        pull = _FRICTION / (mass * length) * spin + _GRAVITY * sin
        total_force += mass * length * spin**2 * sin + 0.75 * mass * pull * cos
        total_mass += mass * (1 - 0.75 * cos**2)
        poles.append((cos, pull, length))
    acceleration = total_force / total_mass
    long, short = (-0.75 / length * (acceleration * cos + pull) for cos, pull, length in poles)
    acceleration, long, short = materialise((acceleration, long, short))
    return Poles(state.velocity, acceleration, state.long_spin, long, state.short_spin, short)
