"""MAP-Elites."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.compiling import jit_without_copies
from evojax_elm.core.encoding import Metrics, Variation
from evojax_elm.core.settings import Size
from evojax_elm.core.spec import Spec
from evojax_elm.core.struct import static
from evojax_elm.core.trees import select
from evojax_elm.qd.search import ArchiveSearch, ArchiveState
from evojax_elm.variation import Mixed, Parents, offspring


class MAPElitesState(ArchiveState):
    is_crowded: Array


class MAPElites(ArchiveSearch):
    """Breeds from elites drawn uniformly (Mouret and Clune, 2015).

    While the archive is empty, the encoding draws new genomes.

    Attributes:
        emitter: `Gaussian`, `IsoLine`, `Mixed`, or any `(key, parents, parent_fitness)` to a child
            of two parents. By default the encoding's own variation. Bounds clip its children.
    """

    population_size: Size = static(256)
    emitter: Variation | Mixed | None = None

    @jax.jit
    def init(self, key: Array, spec: Spec) -> MAPElitesState:
        archive = self.empty_archive(spec)
        return MAPElitesState(archive=archive, spec=spec, is_crowded=jnp.asarray(False))

    @jit_without_copies
    def ask(self, key: Array, state: MAPElitesState) -> tuple[Any, MAPElitesState]:
        def parents_at(picks: Array) -> tuple[Any, Array]:
            parents = state.archive.draw(picks)
            return parents.genome, parents.fitness

        parents = Parents(state.archive.genomes, parents_at, exist=state.archive.size > 0)
        kind = self.encoding_for(state.spec), state.spec
        return offspring(key, self.population_size, parents, *kind, self.emitter), state

    @jit_without_copies
    def tell(
        self, key: Array, state: MAPElitesState, candidates: Any, evaluation: Any
    ) -> tuple[MAPElitesState, Metrics]:
        encoding = self.encoding_for(state.spec)
        archive, placed = state.archive.insert(candidates, self.described(evaluation))
        # Only those that may have become parents count, and looking at all elites would cost more.
        entered = select(placed.improves, candidates, jax.tree.map(jnp.zeros_like, candidates))
        state = state.replace(
            archive=archive, is_crowded=state.is_crowded | encoding.crowded(entered)
        )
        return state, self.diagnostics(archive, placed.improves) | encoding.metrics(candidates)

    def crowded(self, state: MAPElitesState) -> Array:
        return state.is_crowded

    def grow(self, state: MAPElitesState) -> MAPElitesState:
        genomes = self.encoding_for(state.spec).grow(state.archive.genomes)
        archive = state.archive.replace(genomes=genomes)
        return state.replace(archive=archive, is_crowded=jnp.asarray(False))
