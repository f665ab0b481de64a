"""Augmented random search."""

from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from evojax_elm.core.ranks import places
from evojax_elm.core.settings import Fraction
from evojax_elm.es.gradient import GradientStrategy
from evojax_elm.es.strategy import StrategyState


class ARS(GradientStrategy):
    """Steps along the best pairs only, by raw fitness (Mania et al., 2018). It uses plain SGD.

    The step is the mean of (f₊ − f₋)z over those pairs, divided by the standard deviation of their
    fitness. An invalid candidate counts as the worst valid one. The paper's V2 is this with a
    task's `normalize=True`.

    Attributes:
        top_fraction: The share of the pairs that count, by their better side.
    """

    default_optimizer: ClassVar[str] = "sgd"
    relative_rate: ClassVar[float] = 1.0

    top_fraction: Fraction = 0.5

    def estimate(self, state: StrategyState, fitness: Array) -> tuple[Array, Array]:
        valid = jnp.isfinite(fitness)
        worst = jnp.where(valid, fitness, jnp.inf).min()
        sides = jnp.where(valid, fitness, worst)[self.unpaired :].reshape(-1, 2)

        # Pairs that tie at the cut share the places that are left.
        count = jnp.maximum(jnp.round(self.top_fraction * self.pairs), 1)
        first, end = places(sides.max(1))
        share = jnp.clip((count - first) / (end - first), 0, 1) / count

        # Scaled so that the squares neither overflow nor vanish.
        sides = jnp.where(share[:, None] > 0, sides, 0)
        sides = jnp.ldexp(sides, -jnp.frexp(jnp.abs(sides).max())[1])
        deviations = sides - (share * sides.mean(1)).sum()
        spread = jnp.sqrt((share * jnp.square(deviations).mean(1)).sum())
        weights = jnp.where(spread > 0, share * (sides[:, 0] - sides[:, 1]) / spread, 0)
        return state.noise.weighted_sum(weights), state.sigma
