"""Policy gradients with parameter-based exploration."""

import jax.numpy as jnp
from jax import Array

from evojax_elm.core.settings import NonNegative, Positive
from evojax_elm.es.gradient import GradientStrategy, gradient
from evojax_elm.es.noise import dot
from evojax_elm.es.space import Space
from evojax_elm.es.strategy import Search, StrategyState


class PGPE(GradientStrategy):
    """Learns a step size for each coordinate as well (Sehnke et al., 2010), on centred ranks.

    The difference within a pair moves the mean. The pair's mean rank ū moves each log σ by
    `sigma_learning_rate` times the mean of ū(z² − 1).

    Attributes:
        max_sigma_change: The most that a log σ moves in one update.
    """

    sigma_learning_rate: NonNegative = 0.5
    max_sigma_change: Positive = 0.2

    def start(self, key: Array, space: Space, mean: Array, sigma: Array) -> Search:
        return super().start(key, space, mean, jnp.full_like(mean, sigma))

    def estimate(self, state: StrategyState, fitness: Array) -> tuple[Array, Array]:
        plus, minus = self.paired_ranks(fitness)
        # Ranks sum to zero, so the −1 drops out.
        shift, spread = state.noise.total(
            lambda z, weights: (dot(weights[0], z), dot(weights[1], z * z)),
            (plus - minus, (plus + minus) / 2),
        )
        change = self.sigma_learning_rate * spread / self.pairs
        sigma = state.sigma * jnp.exp(change.clip(-self.max_sigma_change, self.max_sigma_change))
        return gradient(shift, 2 * self.pairs, state.sigma), sigma
