"""Recombination weights and learning rates, as in Hansen's tutorial (arXiv 1604.00772).

They are arrays, since restarts change the population inside a compiled program.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from evojax_elm.core.ranks import mean_weight, places, running_totals
from evojax_elm.core.struct import Struct


class ShapeRates(NamedTuple):
    """What a shape of covariance asks for."""

    shape_path: Array
    rank_one: Array | float = 0.0
    rank_mu: Array | float = 0.0
    most_negative: Array | float = 0.0  # The sum of the negative weights.
    sigma_path: Array | float = 0.0  # If faster than the usual one.


class Rates(Struct):
    """`positive` and `negative` are running totals of the weights by place."""

    size: Array  # λ
    positive: Array
    negative: Array
    sigma_path: Array  # c_σ
    damping: Array  # d_σ
    shape_path: Array  # c_c
    rank_one: Array  # c_1
    rank_mu: Array  # c_μ

    @classmethod
    def of(
        cls, dims: int, size: Array, largest: int, shape_rates: Callable[..., ShapeRates]
    ) -> Rates:
        n = float(dims)  # Its square overflows an int32.
        place = jnp.arange(1, largest + 1)
        raw = jnp.where(place <= size, jnp.log((size + 1) / (2 * place)), 0)
        good, bad = (part / part.sum() for part in (raw.clip(min=0), raw.clip(max=0)))
        mu, negative_mu = 1 / jnp.square(good).sum(), 1 / jnp.square(bad).sum()
        shape_path, rank_one, rank_mu, most, sigma_path = shape_rates(n, size, mu)
        sigma_path = jnp.maximum(sigma_path, (mu + 2) / (n + mu + 3))
        return cls(
            size=size,
            positive=running_totals(good),
            negative=running_totals(bad * jnp.minimum(most, 1 + 2 * negative_mu / (mu + 2))),
            sigma_path=sigma_path,
            damping=1 + 2 * jnp.maximum(jnp.sqrt((mu - 1) / (n + 1)) - 1, 0) + sigma_path,
            shape_path=shape_path,
            rank_one=jnp.asarray(rank_one),
            rank_mu=jnp.asarray(rank_mu),
        )

    def weights(self, fitness: Array, among: Array) -> tuple[Array, Array]:
        """The positive and the negative weight of each fitness. Equals share theirs."""
        first, end = places(fitness, among)
        end = jnp.minimum(end, self.size)
        return mean_weight(self.positive, first, end), mean_weight(self.negative, first, end)
