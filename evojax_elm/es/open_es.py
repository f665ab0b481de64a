"""OpenAI's evolution strategy."""

from jax import Array

from evojax_elm.es.gradient import GradientStrategy, gradient
from evojax_elm.es.strategy import StrategyState


class OpenES(GradientStrategy):
    """REINFORCE with a fixed Gaussian (Salimans et al., 2017). By default it uses Adam.

    The gradient is Σ uᵢzᵢ / (Nσ), for N samples at mean + σzᵢ with centred ranks uᵢ.
    """

    def estimate(self, state: StrategyState, fitness: Array) -> tuple[Array, Array]:
        plus, minus = self.paired_ranks(fitness)
        total = self.weighted_sum(state, plus - minus)
        return gradient(total, 2 * self.pairs, state.sigma), state.sigma

    def weighted_sum(self, state: StrategyState, weights: Array) -> Array:
        return state.noise.weighted_sum(weights)
