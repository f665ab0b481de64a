"""Strategies that keep whole individuals, so that their memory grows with the population."""

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.random import split
from evojax_elm.es.space import Space
from evojax_elm.es.strategy import Search, Strategy


class Members(Search):
    """`mean` is the fittest member."""

    members: Array  # [members, dims]


class MemberStrategy(Strategy):
    def first_members(self, key: Array, space: Space, count: int) -> Array:
        """As the encoding draws them, or all at `init_mean`."""
        return jax.vmap(lambda key: space.point(self.first_genome(key, space.spec)))(
            split(key, count)
        )

    def learns_from(self, fitness: Array) -> Array:
        return jnp.isfinite(fitness).any()
