"""Sorting a population into species."""

import abc
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.settings import NonNegative, Positive, Settings, Size
from evojax_elm.core.struct import Struct, static
from evojax_elm.core.trees import select, take

Distance = Callable[[Any, Any], Array]
"""Two genomes to a number."""

# Strays are compared with all species in blocks of this share of the population.
_STRAY_SHARE = 16
_SMALLEST_THRESHOLD = 1e-6


class Lineage(Struct):
    """Where a generation comes from."""

    home: Array  # int32 [population], the species of each genome's parents
    representatives: Any  # [max_species] genomes: each species' last champion
    alive: Array  # bool [max_species]


class Speciation(Settings, abc.ABC):
    """The protocol: give each genome a label below `max_species`.

    A label whose species is not alive founds a new one.
    """

    max_species: Size = static(32)

    def init(self) -> Any:
        """Whatever pytree `assign` carries between generations."""
        return None

    @abc.abstractmethod
    def assign(
        self, key: Array, state: Any, genomes: Any, lineage: Lineage, distance: Distance
    ) -> tuple[Array, Any]:
        """The labels, [population], and the new state."""


class ThresholdSpeciation(Speciation):
    """A genome stays in its parents' species while it is within a threshold of the representative.

    A stray joins the nearest species within the threshold, or founds a new one. When all
    `max_species` rows are taken it joins the nearest.

    Attributes:
        threshold: The threshold at the start.
        target_species: The number of species that the threshold steers towards.
        adaptation: The threshold's relative change in a generation; 0 keeps it fixed.
    """

    threshold: Positive = 3.0
    target_species: Size = 10
    adaptation: NonNegative = 0.1

    def init(self) -> Array:
        return jnp.asarray(self.threshold, float)

    def assign(
        self, key: Array, state: Array, genomes: Any, lineage: Lineage, distance: Distance
    ) -> tuple[Array, Array]:
        from_home = jax.vmap(distance)(genomes, take(lineage.representatives, lineage.home))
        labels = _place_strays(~(from_home < state), state, genomes, lineage, distance)
        count = jnp.zeros_like(lineage.alive).at[labels].set(True).sum()
        threshold = state * (1 + self.adaptation) ** jnp.sign(count - self.target_species)
        # Past the farthest genome a threshold has no effect, and would only be slow to come back.
        ceiling = jnp.nanmax(from_home, initial=0) * (1 + self.adaptation)
        threshold = jnp.maximum(jnp.minimum(threshold, ceiling), _SMALLEST_THRESHOLD)
        return labels, jnp.where(self.adaptation > 0, threshold, state)


class _Search(Struct):
    """A block of strays on its way through the species."""

    unvisited: Array  # bool [max_species], living species not compared yet
    alive: Array  # bool [max_species]
    representatives: Any
    nearest: Array  # int32 [block]
    gap: Array  # float [block], the distance to the nearest


def _place_strays(
    stray: Array, threshold: Array, genomes: Any, lineage: Lineage, distance: Distance
) -> Array:
    """The labels of all genomes. Cost follows the strays."""
    size = len(stray)
    block = -(-size // _STRAY_SHARE)
    (queue,) = jnp.nonzero(stray, size=block * _STRAY_SHARE, fill_value=size)

    def place_block(number: Array, carry: tuple[Array, Lineage]) -> tuple[Array, Lineage]:
        labels, lineage = carry
        members = jax.lax.dynamic_slice_in_dim(queue, number * block, block)
        real, index = members < size, jnp.minimum(members, size - 1)
        strays = take(genomes, index)

        def homeless(search: _Search) -> Array:
            return real & (search.gap >= threshold)

        def more_to_do(search: _Search) -> Array:
            return search.unvisited.any() | (homeless(search).any() & ~search.alive.all())

        def visit(search: _Search) -> _Search:
            """Compare with the next living species, or after the last with a new one."""
            founding = ~search.unvisited.any()
            row = jnp.where(founding, ~search.alive, search.unvisited).argmax().astype(jnp.int32)
            founder = homeless(search).argmax()
            chosen = select(founding, take(strays, founder), take(search.representatives, row))
            gap = jax.vmap(distance, (0, None))(strays, chosen)
            gap = jnp.where(founding & (jnp.arange(block) == founder), -jnp.inf, gap)
            return _Search(
                unvisited=search.unvisited.at[row].set(False),
                alive=search.alive.at[row].set(True),
                representatives=jax.tree.map(
                    lambda rows, one: rows.at[row].set(one), search.representatives, chosen
                ),
                nearest=jnp.where(gap < search.gap, row, search.nearest),
                gap=jnp.fmin(gap, search.gap),
            )

        search = _Search(
            unvisited=lineage.alive,
            alive=lineage.alive,
            representatives=lineage.representatives,
            nearest=labels[index],
            gap=jnp.full(block, jnp.inf, float),
        )
        search = jax.lax.while_loop(more_to_do, visit, search)
        return (
            labels.at[members].set(search.nearest, mode="drop"),
            lineage.replace(alive=search.alive, representatives=search.representatives),
        )

    blocks = -(-stray.sum() // block)
    return jax.lax.fori_loop(0, blocks, place_block, (lineage.home, lineage))[0]
