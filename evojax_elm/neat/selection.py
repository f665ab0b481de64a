"""Speciated selection: who breeds, and how many children each species gets."""

from typing import Literal

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.evaluation import Evaluation, storable
from evojax_elm.core.lanes import on_cpu
from evojax_elm.core.random import choose, uniform
from evojax_elm.core.settings import Count, NonNegative, Probability, Settings, Size
from evojax_elm.core.struct import Struct, static
from evojax_elm.neat.species import Species

_SHARE_RESOLUTION = 2**15


class Ranking(Struct):
    """A population in order of species, and within each from the fittest down."""

    order: Array  # int32 [population], indices into the population
    fitness: Array  # float [population], in that order


class Selection(Settings):
    """Fitness sharing, stagnation and elitism.

    Attributes:
        survival: The share of each species that breeds.
        sharing: What a species' number of children is proportional to. With "rank", the mean over
            its members of (rank in the population, from 0 to 1) ** `pressure`, which no shift or
            scale of fitness changes. With "fitness", its mean fitness as in the paper. A
            negative lowest fitness is raised to 0 first, and where all are negative the range is
            mirrored: −5 and −4.9 claim 4.9 and 5.
        max_stagnation: Generations without improvement after which a species dies.
        protected: So many of the best species never die of stagnation.
        elites: How many of a species' fittest are copied unchanged.
        elite_species_size: The smallest species that has elites. The best genome is always kept.
        interspecies: The chance that a second parent comes from any species.
    """

    survival: Probability = 0.12
    sharing: Literal["rank", "fitness"] = static("rank")
    pressure: NonNegative = 1.0
    max_stagnation: Size = 15
    protected: Count = 2
    elites: Count = 1
    elite_species_size: Count = 5
    interspecies: Probability = 0.05

    def rank(
        self, key: Array, species: Species, labels: Array, evaluation: Evaluation
    ) -> tuple[Ranking, Species]:
        """Order an evaluated population, and plan each species' part of the next generation."""
        count, rows = len(labels), len(species.id)
        places = jnp.arange(count, dtype=jnp.int32)
        # Random tie-breaks let neutral changes spread.
        costs, _, by_fitness = jax.lax.sort(
            (-evaluation.fitness, jax.random.bits(key, (count,), jnp.uint32), places), num_keys=2
        )
        fitness, labels, valid = -costs, labels[by_fitness], costs < jnp.inf
        order = jnp.argsort(labels, stable=True)

        def total(values: Array) -> Array:
            if on_cpu():
                return jax.ops.segment_sum(values, labels, rows)
            # A GPU makes a scatter's additions in another order each time.
            return jnp.where(labels == jnp.arange(rows)[:, None], values, 0).sum(1, values.dtype)

        size, valid_size = total(jnp.ones_like(places)), total(valid.astype(jnp.int32))
        best_place = jax.ops.segment_min(places, labels, rows)
        leads = best_place == 0
        mean = total(jnp.where(valid, fitness / jnp.maximum(valid_size, 1)[labels], 0))
        best = storable(self._standing(fitness[order], jnp.cumsum(size) - size, valid_size, mean))

        improved = ~species.alive | (best > species.best_fitness)
        stagnation = jnp.where(improved, 0, species.stagnation + 1)
        is_ahead = best_place < best_place[:, None]
        better_species = jnp.where(best == best[:, None], is_ahead, best > best[:, None]).sum(1)
        breeds = (stagnation < self.max_stagnation) | (better_species < self.protected)
        breeds = (breeds & (valid_size > 0)) | leads

        merit = total(jnp.where(valid, self._merit(fitness, valid), 0)) / jnp.maximum(size, 1)
        offspring, elites, survivors = self._plan(count, merit, breeds, leads, size, valid_size)

        born = ~species.alive & (size > 0)
        species = Species(
            id=jnp.where(born, species.id.max() + jnp.cumsum(born, dtype=jnp.int32), species.id),
            size=size,
            survivors=jnp.maximum(jnp.minimum(survivors, valid_size), 1).astype(jnp.int32),
            offspring=offspring.astype(jnp.int32),
            elites=elites.astype(jnp.int32),
            best_fitness=jnp.where(improved, best, species.best_fitness),
            stagnation=stagnation,
        )
        return Ranking(order=by_fitness[order], fitness=storable(fitness[order])), species

    def choose_parents(self, key: Array, species: Species, count: int) -> tuple[Array, Array]:
        """Each child's two places in the ranking, [count, 2], and whether it copies the first."""
        home, birth_order = homes(species, count)
        first_draw, second_draw, roaming, anyone = uniform(key, 4, count)
        start = first_places(species)
        is_elite = birth_order < species.elites[home]
        first = jnp.where(is_elite, birth_order, choose(first_draw, species.survivors[home]))
        away = jnp.where(roaming < self.interspecies, home[choose(anyone, count)], home)
        second = choose(second_draw, species.survivors[away])
        return jnp.stack([start[home] + first, start[away] + second], 1), is_elite

    def _standing(self, fitness: Array, start: Array, count: Array, mean: Array) -> Array:
        """What a species must improve. Its `count` valid members lie from `start`, best first."""
        return jnp.where(count > 0, fitness.at[start].get(mode="clip"), -jnp.inf)

    def _plan(
        self, count: int, merit: Array, breeds: Array, leads: Array, size: Array, valid_size: Array
    ) -> tuple[Array, Array, Array]:
        """Each species' children, how many of those are copies, and how many members breed."""
        offspring = leads + apportion(count - 1, merit, breeds)
        elites = jnp.where(size >= self.elite_species_size, self.elites, 0)
        # A species with a single child would never change if that child were a copy.
        elites = jnp.maximum(jnp.minimum(elites, jnp.minimum(valid_size, offspring - 1)), leads)
        return offspring, elites, jnp.ceil(self.survival * size)

    def _merit(self, fitness: Array, valid: Array) -> Array:
        """Each individual's claim on offspring, from fitness in falling order."""
        if self.sharing == "fitness":
            scaled = jnp.where(valid, fitness, 0)
            scaled /= jnp.maximum(jnp.abs(scaled).max(), jnp.finfo(scaled.dtype).tiny)
            highest = jnp.where(valid, scaled, -1).max()
            return scaled - jnp.minimum(scaled.min(), 0) - jnp.minimum(highest, 0)
        # Equals share the mean of their places. `ranks.places` would not use that they are sorted.
        places, differs = jnp.arange(len(fitness)), fitness[1:] != fitness[:-1]
        first = jax.lax.cummax(jnp.where(jnp.append(True, differs), places, 0))
        last = jax.lax.cummin(
            jnp.where(jnp.append(differs, True), places, places[-1]), reverse=True
        )
        return (1 - (first + last + 1) / (2 * len(fitness))) ** self.pressure


def first_places(species: Species) -> Array:
    """Where each species starts in the ranking: its champion's place."""
    return jnp.cumsum(species.size) - species.size


def homes(species: Species, count: int) -> tuple[Array, Array]:
    """The species of each child of the next generation, and its number within that species."""
    ends, children = jnp.cumsum(species.offspring), jnp.arange(count, dtype=jnp.int32)
    home = (children[:, None] >= ends).sum(1, dtype=jnp.int32)
    return home, children - (ends - species.offspring)[home]


def apportion(total: Array | int, claims: Array, eligible: Array) -> Array:
    """Whole numbers in proportion to the eligible claims, which sum to exactly `total`."""
    claims = jnp.where(eligible, claims, 0)
    shares = jnp.where(claims.max() > 0, claims / jnp.maximum(claims.max(), 1e-30), eligible)
    # Integer sums are exact, so rounding never hands a child to a species without a share.
    ends = jnp.cumsum(jnp.round(shares * _SHARE_RESOLUTION).astype(jnp.int32))
    ends = jnp.where(ends == ends[-1], total, jnp.round(ends / ends[-1] * total).astype(jnp.int32))
    return jnp.diff(jnp.minimum(ends, total), prepend=jnp.int32(0))
