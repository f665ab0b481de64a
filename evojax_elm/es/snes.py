"""The separable natural evolution strategy."""

import math

import jax.numpy as jnp
from jax import Array

from evojax_elm.core.ranks import mean_weight, places, running_totals
from evojax_elm.core.settings import Positive
from evojax_elm.es.noise import dot
from evojax_elm.es.space import Space
from evojax_elm.es.strategy import Search, Strategy, StrategyState


class SNES(Strategy):
    """A step size for each coordinate, along the natural gradient (Schaul et al., 2011).

    With utilities uᵢ, mean += `learning_rate` σ Σ uᵢzᵢ, and log σ += ½ `sigma_learning_rate`
    Σ uᵢ(zᵢ² − 1).

    Attributes:
        sigma_learning_rate: By default (3 + ln n) / (5√n).
    """

    learning_rate: Positive = 1.0
    sigma_learning_rate: Positive | None = None

    def start(self, key: Array, space: Space, mean: Array, sigma: Array) -> Search:
        return Search(mean=mean, sigma=jnp.full_like(mean, sigma))

    def point(self, state: StrategyState, index: Array) -> Array:
        return state.search.mean + state.sigma * state.noise.row(index)

    def update(self, key: Array, state: StrategyState, fitness: Array) -> Search:
        size, n = self.population_size, state.space.dims
        by_place = jnp.maximum(jnp.log((size / 2 + 1) / jnp.arange(1, size + 1)), 0)
        utility = mean_weight(running_totals(by_place / by_place.sum()), *places(fitness))
        shift, spread = state.noise.total(
            lambda z, utility: (dot(utility, z), dot(utility, z * z - 1)), utility - 1 / size
        )
        rate = self.sigma_learning_rate
        rate = (3 + math.log(n)) / (5 * math.sqrt(n)) if rate is None else rate
        return Search(
            mean=state.search.mean + self.learning_rate * state.sigma * shift,
            sigma=state.sigma * jnp.exp(rate / 2 * spread),
        )
