"""Diffusion Evolution."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.batches import batch_for, map_in_batches
from evojax_elm.core.random import normal_from, uniform
from evojax_elm.core.ranks import places
from evojax_elm.core.settings import Fraction, Probability, Size
from evojax_elm.core.struct import static
from evojax_elm.core.trees import materialise
from evojax_elm.es.noise import dot
from evojax_elm.es.space import Space
from evojax_elm.es.strategy import Search, Strategy, StrategyState


class Denoising(Search):
    """A point is `centre` + `sigma` (its offset + `jitter` noise). `mean` is the fittest."""

    centre: Array
    offsets: Array  # [members, dims]
    jitter: Array
    step: Array


class DiffusionEvolution(Strategy):
    """Denoises a population, which can settle on several optima at once (Zhang et al., 2024).

    A member's destination x̂ is the mean of all members xⱼ, weighted by their fitness and by the
    likelihood N(x; αxⱼ, β²) that it came from them. It takes a DDIM step towards x̂, while α rises
    from 0 to 1. Then a new round starts, over the region where the last one ended.

    Unlike the paper, it weighs fitness by rank, and divides a weight by the crowd around that
    member. Otherwise the optimum with the most members would drain the others.

    Attributes:
        steps: Generations in a round.
        selection: A member's weight falls by e with each such share of the population ahead of it.
        mutation: The noise of a step, from none to that of DDPM.
        latent_dims: In more dimensions, likelihoods are those of a random projection to so many.
            Otherwise no member would be near another.
    """

    steps: Size = 25
    selection: Fraction = 0.08
    mutation: Probability = 1.0
    latent_dims: Size = static(2)

    def start(self, key: Array, space: Space, mean: Array, sigma: Array) -> Denoising:
        offsets = jnp.zeros((self.population_size, space.dims))
        return Denoising(
            mean=mean,
            sigma=sigma,
            centre=mean,
            offsets=offsets,
            jitter=jnp.ones(()),
            step=jnp.int32(0),
        )

    def point(self, state: StrategyState, index: Array) -> Array:
        search = state.search
        offset = search.offsets[index] + search.jitter * state.noise.row(index)
        return search.centre + search.sigma * offset

    def update(self, key: Array, state: StrategyState, fitness: Array) -> Search:
        search = state.search
        x = search.offsets + search.jitter * state.noise.matrix()
        angles = jnp.pi / 2 * jnp.minimum(search.step + jnp.arange(2), self.steps) / self.steps
        (alpha, next_alpha), (beta, next_beta) = jnp.sin(angles), jnp.cos(angles).clip(1e-6)
        destinations = self._destinations(key, x, fitness, alpha, beta)

        ancestral = jnp.sqrt(jnp.maximum(1 - (alpha * next_beta / (next_alpha * beta)) ** 2, 0))
        fresh = self.mutation * ancestral
        kept = jnp.sqrt(1 - fresh**2) * (x - alpha * destinations) / beta
        moved = search.replace(
            mean=self.point(state, fitness.argmax()),
            offsets=next_alpha * destinations + next_beta * kept,
            jitter=next_beta * fresh,
            step=search.step + 1,
        )
        return jax.lax.cond(
            moved.step < self.steps, lambda: moved, lambda: self._restarted(key, state.space, moved)
        )

    def _destinations(
        self, key: Array, x: Array, fitness: Array, alpha: Array, beta: Array
    ) -> Array:
        size, dims = x.shape
        place = sum(places(fitness)) / 2
        merit = jnp.where(jnp.isfinite(fitness), -place / (self.selection * size), -jnp.inf)
        seen = x
        if dims > self.latent_dims:
            seen = dot(x, normal_from(uniform(key, dims, self.latent_dims))) / dims**0.5

        # The members lie along the last axis, where they vectorise.
        everyone = materialise(list(seen.T / beta))

        def log_likelihoods(own: Array, shrunk: Array | float) -> Array:
            gaps = [a - shrunk * b for a, b in zip(own / beta, everyone, strict=True)]
            return functools.reduce(jnp.add, map(jnp.square, gaps)) / -2

        def for_each(function: Callable[[Array], Array]) -> Array:
            return map_in_batches(jax.vmap(function), seen, batch_for(size))

        def destination(own: Array) -> Array:
            logits = materialise(merit + log_likelihoods(own, alpha))
            total = dot(jnp.exp(logits - logits.max()), counted)
            return total[1:] / total[0]

        # A member's own term is 1, so this sum needs no shift.
        merit -= jnp.log(
            for_each(lambda own: dot(jnp.exp(log_likelihoods(own, 1)), jnp.ones(size)))
        )
        counted = jnp.pad(x, [(0, 0), (1, 0)], constant_values=1)
        return for_each(destination)

    def _restarted(self, key: Array, space: Space, search: Denoising) -> Denoising:
        """The next round reaches as far as this one travelled, or as its members lie apart."""
        centre = search.centre + search.sigma * search.offsets.mean(0)
        reach = jnp.sqrt(jnp.square(search.offsets).mean())
        return self.start(key, space, centre, search.sigma * reach).replace(mean=search.mean)
