"""Differential evolution."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.encoding import Metrics
from evojax_elm.core.evaluation import storable
from evojax_elm.core.random import choose, uniform
from evojax_elm.core.settings import Positive, Probability
from evojax_elm.es.members import Members, MemberStrategy
from evojax_elm.es.space import Space
from evojax_elm.es.strategy import Search, StrategyState

_FARTHEST = 1e18  # Members of a search that diverges stay finite.


class Differences(Members):
    fitness: Array  # [members]; the lowest finite number for one that has not been valid yet
    draws: Array  # [members, 5], from [0, 1)


class DifferentialEvolution(MemberStrategy):
    """DE/rand/1/bin (Storn and Price, 1997), with a pull towards the best.

    A member's challenger takes coordinates from a + `greed` (best − a) + F (b − c), for three
    other members, and replaces it if it is at least as fit. `sigma` only spreads the first
    generation. Members are not evaluated again, so this suits exact tasks.

    Attributes:
        weight: F is uniform between this and half of it.
        crossover: The chance for each coordinate; one is always taken.
        greed: 0 is the classic rule, and 1 is DE/best/1.
    """

    weight: Positive = 0.9
    crossover: Probability = 0.9
    greed: Probability = 0.5

    def start(self, key: Array, space: Space, mean: Array, sigma: Array) -> Search:
        size = self.population_size
        return Differences(
            mean=mean,
            sigma=sigma,
            members=self.first_members(key, space, size),
            fitness=storable(jnp.full(size, -jnp.inf)),
            draws=jnp.zeros((size, 5)),
        )

    def prepared(self, key: Array, search: Differences) -> Search:
        return search.replace(draws=uniform(jax.random.fold_in(key, 1), *search.draws.shape))

    def point(self, state: StrategyState, index: Array) -> Array:
        search, noise = state.search, state.noise.row(index)
        draws, own = search.draws[index], search.members[index]
        a, b, c = (search.members[other] for other in self._others(index, draws[:3]))
        mutant = a + self.greed * (search.mean - a) + self.weight * (1 - draws[3] / 2) * (b - c)
        forced = jnp.arange(len(own)) == choose(draws[4], len(own))
        taken = forced | (noise < jax.scipy.special.ndtri(jnp.asarray(self.crossover, float)))
        proven = search.fitness[index] > storable(-jnp.inf)
        point = jnp.where(proven, jnp.where(taken, mutant, own), own + search.sigma * noise)
        return point.clip(-_FARTHEST, _FARTHEST)

    def update(self, key: Array, state: StrategyState, fitness: Array) -> Search:
        search = state.search
        wins = fitness >= search.fitness
        challengers = jax.vmap(lambda index: state.space.mirrored(self.point(state, index)))(
            jnp.arange(self.population_size)
        )
        members = jnp.where(wins[:, None], challengers, search.members)
        fitness = jnp.maximum(fitness, search.fitness)
        return search.replace(mean=members[fitness.argmax()], members=members, fitness=fitness)

    def diagnostics(self, search: Any) -> Metrics:
        return {"sigma": jnp.abs(search.members - search.mean).mean(0).max()}

    def _others(self, index: Array, draws: Array) -> list[Array]:
        """Three different members, none of them `index`."""
        count = self.population_size - 1
        first, second, third = (choose(draw, count - taken) for taken, draw in enumerate(draws))
        second += second >= first
        third += third >= jnp.minimum(first, second)
        third += third >= jnp.maximum(first, second)
        return [other + (other >= index) for other in (first, second, third)]
