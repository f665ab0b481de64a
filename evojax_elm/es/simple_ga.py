"""A genetic algorithm with truncation selection and no crossover."""

from typing import ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.settings import Fraction
from evojax_elm.core.struct import static
from evojax_elm.es.members import Members, MemberStrategy
from evojax_elm.es.space import Space
from evojax_elm.es.strategy import Search, StrategyState


class SimpleGA(MemberStrategy):
    """Keeps the top fraction, and refills with Gaussian mutations of each survivor in turn.

    Survivors are evaluated again, so a lucky one does not last.

    Attributes:
        survival: The share that survives.
        sigma_decay: The factor on `sigma` after each generation.
        finest: Children's steps are spread log-uniformly from `sigma` down to this share of it.
            With 1, all have `sigma`.
    """

    relative_sigma: ClassVar[float] = 0.5

    survival: Fraction = static(0.1)
    sigma_decay: Fraction = 1.0
    finest: Fraction = 0.01

    @property
    def survivors(self) -> int:
        return min(max(round(self.survival * self.population_size), 1), self.population_size - 1)

    def start(self, key: Array, space: Space, mean: Array, sigma: Array) -> Search:
        members = self.first_members(key, space, self.survivors)
        return Members(mean=members[0], sigma=sigma, members=members)

    def point(self, state: StrategyState, index: Array) -> Array:
        # The survivors come last, so that a child that ties with one replaces it.
        children = self.population_size - self.survivors
        step = jnp.where(index < children, state.sigma * self.finest ** (index / children), 0)
        return state.search.members[index % self.survivors] + step * state.noise.row(index)

    def update(self, key: Array, state: StrategyState, fitness: Array) -> Search:
        top = jax.lax.top_k(fitness, self.survivors)[1]
        # Where too few are valid, they fill the places in turn.
        top = top[jnp.arange(self.survivors) % jnp.isfinite(fitness).sum()]
        members = jax.vmap(lambda index: self.point(state, index))(top)
        return Members(mean=members[0], sigma=state.sigma * self.sigma_decay, members=members)
