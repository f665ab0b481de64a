"""An evolution strategy with a line search in place of a learning rate."""

import jax.numpy as jnp
from jax import Array

from evojax_elm.core.settings import Size
from evojax_elm.core.struct import static
from evojax_elm.es.gradient import PairedStrategy
from evojax_elm.es.space import Space
from evojax_elm.es.strategy import Search, StrategyState

_OCTAVES = 2.0  # How far the probes reach to either side of the last step.
_SHRINK = 0.7  # After a search that found nothing better.


class LineSearch(Search):
    direction: Array  # A unit vector, or zero before the first gradient.
    step: Array


class AdaptiveES(PairedStrategy):
    """Moves to the best of several probes along the estimated gradient.

    One generation's pairs estimate a gradient as in `OpenES`. The next one's probes are the mean,
    and points along that gradient at a quarter to four times the step that was best before.

    Attributes:
        probes: How many candidates search the line; by default an eighth, and at least 4.
    """

    probes: Size | None = static(None)

    @property
    def unpaired(self) -> int:
        wanted = self.probes or max(self.population_size // 8, 4)
        wanted = min(max(wanted, 2), self.population_size - 2)
        return wanted + (self.population_size - wanted) % 2

    def start(self, key: Array, space: Space, mean: Array, sigma: Array) -> Search:
        return LineSearch(mean=mean, sigma=sigma, direction=jnp.zeros_like(mean), step=sigma)

    def point(self, state: StrategyState, index: Array) -> Array:
        distance = jnp.where(index < self.unpaired, state.search.step * self._factor(index), 0)
        return super().point(state, index) + distance * state.search.direction

    def update(self, key: Array, state: StrategyState, fitness: Array) -> Search:
        search, line = state.search, fitness[: self.unpaired]
        factors = self._factor(jnp.arange(self.unpaired))
        # Of several equally good probes take the middle one, so that a plateau is crossed.
        best = (line == line.max()) & jnp.isfinite(line)
        factor = factors[jnp.argmax(2 * jnp.cumsum(best) > best.sum())]
        step = search.step * jnp.where(factor > 0, jnp.sqrt(factor), _SHRINK)

        plus, minus = self.paired_ranks(fitness)
        direction = state.noise.weighted_sum(plus - minus)
        return search.replace(
            mean=search.mean + search.step * factor * search.direction,
            sigma=search.sigma * self.sigma_decay,
            direction=direction / jnp.maximum(jnp.linalg.norm(direction), 1e-12),
            step=jnp.clip(step, 1e-7 * search.sigma, 10 * state.space.dims**0.5 * search.sigma),
        )

    def _factor(self, index: Array) -> Array:
        place = (2 * index - self.unpaired) / max(self.unpaired - 2, 1)
        return jnp.where(index == 0, 0, 2 ** (_OCTAVES * jnp.minimum(place, 1)))
