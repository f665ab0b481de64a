"""Sorting a population into species."""

import abc
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.core.lanes import on_cpu
from evojax_elm.core.settings import NonNegative, Positive, Settings, Size
from evojax_elm.core.sharing import split_up
from evojax_elm.core.struct import Struct, static
from evojax_elm.core.trees import concatenate, take

Distance = Callable[[Any, Any], Array]
"""Two genomes to a number."""

# Strays are compared with all species in blocks of this share of the population. An accelerator
# stalls at every turn of those loops, and takes all at once.
_STRAY_SHARE = 16
_THRESHOLD_RANGE = (1e-6, 1e30)


class Lineage(Struct):
    """Where a generation comes from."""

    home: Array  # int32 [population], the species of each genome's parents
    representatives: Any  # [max_species] genomes: each species' last champion
    alive: Array  # bool [max_species]


class Speciation(Settings, abc.ABC):
    """The protocol: give each genome a label below `max_species`.

    A label whose species is not alive founds a new one.
    """

    max_species: Size = static(16)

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

    A stray joins the nearest species within the threshold. If there is none it founds one, the
    farthest stray first, while there are fewer than `target_species`; after that it joins the
    nearest anyway. The threshold falls while there are too few species, and rises while some stray
    is left outside it.

    Attributes:
        threshold: The threshold at the start.
        target_species: The number of species to keep. `max_species` is raised to hold them.
        adaptation: The threshold's relative change in a generation; 0 keeps it fixed.
    """

    threshold: Positive = 3.0
    target_species: Size = 10
    adaptation: NonNegative = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.target_species, jax.core.Tracer):
            self._set(max_species=max(self.max_species, int(np.max(self.target_species))))

    def init(self) -> Array:
        return jnp.asarray(self.threshold, float)

    def assign(
        self, key: Array, state: Array, genomes: Any, lineage: Lineage, distance: Distance
    ) -> tuple[Array, Array]:
        wanted = jnp.minimum(self.target_species, self.max_species)
        from_home = split_up(
            lambda genomes, home: jax.vmap(distance)(genomes, take(lineage.representatives, home)),
            genomes,
            lineage.home,
        )
        labels, count, crowded = _place_strays(from_home, state, wanted, genomes, lineage, distance)

        factor = 1 + self.adaptation
        # Past the farthest genome a threshold has no effect, and would only be slow to come back.
        lowered = jnp.fmin(state, jnp.where(factor > 1, from_home.max(), state)) / factor
        threshold = jnp.where(crowded, state * factor, jnp.where(count < wanted, lowered, state))
        return labels, jnp.clip(threshold, *_THRESHOLD_RANGE)


class _Search(Struct):
    """A block of strays on its way through the species."""

    unvisited: Array  # bool [max_species], living species not compared yet
    alive: Array  # bool [max_species]
    representative: Array  # int [max_species]
    nearest: Array  # int32 [block]
    gap: Array  # float [block], the distance to the nearest


def _place_strays(
    from_home: Array,
    threshold: Array,
    wanted: Array,
    genomes: Any,
    lineage: Lineage,
    distance: Distance,
) -> tuple[Array, Array, Array]:
    """All labels, the number of species, and whether a stray is left outside the threshold.

    Only strays are compared with every species, so the cost follows their number.
    """
    size, blocks = len(from_home), _STRAY_SHARE if on_cpu() else 1
    block = -(-size // blocks)
    stray = ~(from_home < threshold)
    place = jnp.where(stray, jnp.cumsum(stray) - 1, block * blocks)
    queue = jnp.full(block * blocks, size).at[place].set(jnp.arange(size), mode="drop")
    # A representative is a row of this pool: an old champion, or a founder from the population.
    rows = len(lineage.alive)
    pool = concatenate(lineage.representatives, genomes)

    def place_block(number: Array, carry: tuple[Array, ...]) -> tuple[Array, ...]:
        labels, alive, representative, crowded = carry
        members = jax.lax.dynamic_slice_in_dim(queue, number * block, block)
        index = jnp.minimum(members, size - 1)
        strays = take(genomes, index)

        def more_to_do(search: _Search) -> Array:
            can_found = (search.gap.max() >= threshold) & (search.alive.sum() < wanted)
            return search.unvisited.any() | can_found

        def visit(search: _Search) -> _Search:
            """Compare with the next living species, or after the last with a new one."""
            founding = ~search.unvisited.any()
            row = jnp.where(founding, ~search.alive, search.unvisited).argmax().astype(jnp.int32)
            founder = search.gap.argmax()
            chosen = jnp.where(founding, rows + index[founder], search.representative[row])
            other = take(pool, chosen)
            gap = split_up(jax.vmap(lambda stray: distance(stray, other)), strays)
            gap = jnp.where(founding & (jnp.arange(block) == founder), -jnp.inf, gap)
            here = jnp.arange(rows) == row
            return _Search(
                unvisited=search.unvisited & ~here,
                alive=search.alive | here,
                representative=jnp.where(here, chosen, search.representative),
                nearest=jnp.where(gap < search.gap, row, search.nearest),
                gap=jnp.fmin(gap, search.gap),
            )

        search = _Search(
            unvisited=alive,
            alive=alive,
            representative=representative,
            nearest=labels[index],
            gap=jnp.where(members < size, jnp.inf, -jnp.inf).astype(float),
        )
        search = jax.lax.while_loop(more_to_do, visit, search)
        labels = labels.at[members].set(search.nearest, mode="drop")
        return (
            labels,
            search.alive,
            search.representative,
            crowded | (search.gap.max() >= threshold),
        )

    start = (lineage.home, lineage.alive, jnp.arange(rows), jnp.asarray(False))
    needed = -(-stray.sum() // block) if blocks > 1 else 1
    labels, alive, _, crowded = jax.lax.fori_loop(0, needed, place_block, start)
    return labels, alive.sum(), crowded
