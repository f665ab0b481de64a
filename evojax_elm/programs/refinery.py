"""The device's half of ELM: scoring what programs built, and refining it."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.core.encoding import Encoding, Metrics
from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.evaluation import Evaluation, storable
from evojax_elm.core.random import choose, fast_key, split, uniform
from evojax_elm.core.settings import Count, Size
from evojax_elm.core.spec import Spec
from evojax_elm.core.struct import Struct, static
from evojax_elm.core.trees import select, take
from evojax_elm.programs.contracts import contract_for
from evojax_elm.qd.archive import Archive
from evojax_elm.qd.search import ArchiveSearch, ArchiveState
from evojax_elm.variation import breed

NO_PROGRAM = -1
TALLIED = ("calls", "tokens", "duplicates", "bad_edits")
_LENGTHS = (5.0, 15.0)  # As powers of two.


class Built(Struct):
    """A genome of ELM.

    Attributes:
        program: The handle of the program that built it, or that built its ancestor.
        mutations: How many array mutations lie between. With 0, the program builds just this.
        length: Of that program, in characters, as a power of two.
        product: The padded arrays.
    """

    program: Array
    mutations: Array
    length: Array
    product: Any


class Lineage(Encoding):
    """An encoding whose genomes remember their program. A child takes its first parent's."""

    inner: Encoding

    def sample(self, key: Array, spec: Spec) -> Built:
        zero, product = jnp.int32(0), self.inner.sample(key, spec)
        return Built(program=zero, mutations=zero, length=jnp.zeros(()), product=product)

    def develop(self, genome: Built, spec: Spec) -> Any:
        return self.inner.develop(genome.product, spec)

    def vary(self, key: Array, parents: Built, parent_fitness: Array, spec: Spec) -> Built:
        first, child = take(parents, 0), self.inner.vary(key, parents.product, parent_fitness, spec)
        return first.replace(mutations=first.mutations + 1, product=self.inner.confine(child, spec))

    def footprint(self, spec: Spec) -> int:
        return self.inner.footprint(spec)


class ELMState(ArchiveState):
    """Two archives, and the round under way.

    Attributes:
        archive: The best of all, refined or not.
        program_archive: The best that programs build themselves, and so the model's parents.
        proposals: For each of the latest programs, its fittest descendant.
        own_fitness, refined_fitness: Of those programs, and of those descendants.
        is_fresh: Whether the proposals have yet to be scored.
        generations_left: Until the next programs are due.
    """

    program_archive: Archive
    proposals: Built
    is_usable: Array
    own_fitness: Array
    refined_fitness: Array
    is_fresh: Array
    generations_left: Array
    tally: dict[str, Array]


class Refinery(ArchiveSearch):
    """New proposals take the first places of a generation, and array mutations all the others.

    A raw proposal seldom beats a refined elite, so it could never become a parent by way of the
    archive. Half of the mutations therefore go to the latest proposals, whatever their fitness.
    """

    default_cells: ClassVar[int] = 125

    population_size: Size = static(128)
    programs: Size = static(8)
    refinements: Count | None = static(None)

    def for_spec(self, spec: Spec) -> Any:
        refines = contract_for(spec).refines
        refinements = 2048 * refines if self.refinements is None else self.refinements
        size = max(self.population_size, 2 * self.programs) if refinements else self.programs
        return self._with(refinements=refinements, population_size=size)

    @property
    def round_length(self) -> int:
        """In generations."""
        return -(-((self.refinements or 0) + self.programs) // self.population_size)

    def check_spec(self, spec: Spec, task: str = "the task") -> None:
        contract = contract_for(spec, task)
        kind = type(contract.default_encoding)
        if not isinstance(self.encoding, kind | None):
            raise ConfigurationError(
                f"what programs build for {task} is held by {kind.__name__}; leave encoding= out"
            )
        if self.refinements and not contract.refines:
            raise ConfigurationError(f"{task} has no array to refine; leave refinements out")
        super().check_spec(_described(spec), task)

    def encoding_for(self, spec: Spec) -> Lineage:
        return Lineage(inner=self.encoding or contract_for(spec).default_encoding)

    def genome_shapes(self, spec: Spec) -> Any:
        return super().genome_shapes(_described(spec))

    def init(self, key: Array, spec: Spec) -> ELMState:
        archive, count = self.empty_archive(spec := _described(spec)), self.programs
        return ELMState(
            archive=archive,
            spec=spec,
            program_archive=archive,
            proposals=take(archive.genomes, np.zeros(count, int)),
            is_usable=jnp.zeros(count, bool),
            own_fitness=jnp.zeros(count),
            refined_fitness=jnp.zeros(count),
            is_fresh=jnp.asarray(False),
            generations_left=jnp.int32(0),
            tally=dict.fromkeys(TALLIED, jnp.int32(0)),
        )

    def waits(self, state: ELMState) -> Array:
        return state.generations_left <= 0

    def ask(self, key: Array, state: ELMState) -> tuple[Built, ELMState]:
        if not self.refinements:
            return state.proposals, state
        size, encoding = self.population_size, self.encoding_for(state.spec)
        parent_key, child_key = split(fast_key(key))

        def parents_at(picks: Array) -> tuple[Built, Array]:
            usable = state.is_usable
            proposal = (usable.cumsum() > choose(picks[:, :1], usable.sum())).argmax(1)
            pairs = jnp.stack([proposal, proposal], 1)
            wanted = usable.any() & (picks[:, 2:] < jnp.array([0.5, 0]))
            elites = state.archive.draw(picks[:, :2])
            return select(
                wanted | (state.archive.size == 0),
                take((state.proposals, state.refined_fitness), pairs),
                (elites.genome, elites.fitness),
            )

        def vary(key: Array, parents: Built, fitness: Array) -> Built:
            return encoding.vary(key, parents, fitness, state.spec)

        children = breed(vary, split(child_key, size), uniform(parent_key, size, 3), parents_at)
        first = select(state.is_fresh, state.proposals, take(children, slice(self.programs)))
        return jax.tree.map(lambda x, head: x.at[: len(head)].set(head), children, first), state

    def screen(self, candidates: Built, evaluation: Evaluation) -> Evaluation:
        descriptor = candidates.length if evaluation.descriptor is None else evaluation.descriptor
        valid = evaluation.valid & (candidates.program != NO_PROGRAM)
        return evaluation.replace(valid=valid, descriptor=descriptor)

    def tell(
        self, key: Array, state: ELMState, candidates: Built, evaluation: Evaluation
    ) -> tuple[ELMState, Metrics]:
        archive, placed = state.archive.insert(candidates, evaluation)
        raw, scored = take((candidates, evaluation), slice(self.programs))
        scored = scored.replace(valid=scored.valid & state.is_fresh)
        own = storable(scored.fitness)
        new = state.replace(
            archive=archive,
            program_archive=state.program_archive.insert(raw, scored)[0],
            is_usable=jnp.where(state.is_fresh, scored.valid, state.is_usable),
            own_fitness=jnp.where(state.is_fresh, own, state.own_fitness),
            refined_fitness=jnp.where(state.is_fresh, own, state.refined_fitness),
            is_fresh=jnp.asarray(False),
            generations_left=state.generations_left - 1,
            tally=jax.tree.map(jnp.zeros_like, state.tally),
        )
        return _climbed(new, candidates, evaluation) if self.refinements else new, {
            **self.diagnostics(archive, placed.improves),
            **state.tally,
            "valid_programs": jnp.minimum(scored.valid.sum(dtype=jnp.int32), state.tally["calls"]),
            "program_score": new.program_archive.fitness.max(),
        }

    def keepsakes(self, state: ArchiveState) -> dict[str, Any]:
        kept = super().keepsakes(state)
        origin = {name: getattr(kept["elites.npz"], name) for name in ("program", "mutations")}
        return kept | {"elites.csv": kept["elites.csv"] | origin}


def _climbed(state: ELMState, candidates: Built, evaluation: Evaluation) -> ELMState:
    """Each proposal gives way to its fittest descendant."""
    is_kin = state.proposals.program[:, None] == candidates.program
    offers = jnp.where(is_kin, evaluation.fitness, -jnp.inf)
    wins = offers.max(1) > state.refined_fitness
    return state.replace(
        proposals=select(wins, take(candidates, offers.argmax(1)), state.proposals),
        refined_fitness=jnp.maximum(offers.max(1), state.refined_fitness),
    )


def _described(spec: Spec) -> Spec:
    """Where a task has no descriptor, the program's length serves."""
    return spec.replace(descriptor_bounds=_LENGTHS) if spec.descriptor_bounds is None else spec
