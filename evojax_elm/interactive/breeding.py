"""The device's half of selection by a person: a small genetic algorithm on the critic's utility."""

from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.core.algorithm import Algorithm
from evojax_elm.core.encoding import Encoding, Metrics
from evojax_elm.core.evaluation import Evaluation, storable
from evojax_elm.core.random import choose
from evojax_elm.core.settings import Count, Size
from evojax_elm.core.spec import NetworkSpec, Spec
from evojax_elm.core.struct import Struct, static
from evojax_elm.core.trees import concatenate, take
from evojax_elm.encodings.defaults import default_encoding
from evojax_elm.encodings.graph import Capacity, Dense, Graph, GraphMutation, GraphVariation
from evojax_elm.interactive.critic import Critic
from evojax_elm.variation import Parents, offspring

# With room that never grows, since growing would keep a person waiting for the compiler.
_CPPN = Graph(
    activations=("sin", "gauss", "tanh", "abs"),
    start=Dense(hidden=3),
    capacity=Capacity(hidden=21, connections=96, grow=False),
    variation=GraphVariation(mutation=GraphMutation(add_node=0.3, delete_node=0.05, finest=0.2)),
)


class Pool(Struct):
    """Those that were kept, and then the latest children."""

    genomes: Any
    fitness: Array  # The task's own; always finite.
    positions: Array  # The descriptor, from the middle of its range, in shares of that range.
    is_valid: Array
    is_picked: Array  # At the last pick.


class InteractiveState(Struct):
    pool: Pool
    critic: Critic
    is_fresh: Array  # Whether the last pick has yet to breed.
    generations_left: Array  # Until the next pick.
    spec: Spec

    @property
    def utility(self) -> Array:
        pool = self.pool
        return jnp.where(pool.is_valid, self.critic(pool.fitness, pool.positions), -jnp.inf)


class Breeding(Algorithm):
    population_size: Size = static(48)
    shown: Size = static(9)
    generations_between: Count = static(3)
    encoding: Encoding | None = None

    def for_spec(self, spec: Spec) -> Self:
        size = self.population_size if self.generations_between else self.shown
        return self._with(encoding=self.encoding_for(spec), population_size=size)

    def encoding_for(self, spec: Spec) -> Encoding:
        return self.encoding or (_CPPN if isinstance(spec, NetworkSpec) else default_encoding(spec))

    def check_spec(self, spec: Spec, task: str = "the task") -> None:
        super().check_spec(spec, task)
        self.encoding_for(spec).check_spec(spec, task)

    def init(self, key: Array, spec: Spec) -> InteractiveState:
        count = self.shown + self.population_size
        dims = np.size((spec.descriptor_bounds or [()])[0])
        like = jax.eval_shape(self.encoding_for(spec).sample, key, spec)
        pool = Pool(
            genomes=jax.tree.map(lambda x: jnp.zeros((count, *x.shape), x.dtype), like),
            fitness=jnp.zeros(count),
            positions=jnp.zeros((count, dims)),
            is_valid=jnp.zeros(count, bool),
            is_picked=jnp.zeros(count, bool),
        )
        return InteractiveState(
            pool=pool,
            critic=Critic.neutral(dims),
            is_fresh=jnp.asarray(False),
            generations_left=jnp.int32(1),
            spec=spec,
        )

    def ask(self, key: Array, state: InteractiveState) -> tuple[Any, InteractiveState]:
        pool, order = state.pool, self._ranking(state)
        breeders = jnp.minimum(pool.is_valid.sum(), self.shown)
        breeders = jnp.where(state.is_fresh & pool.is_picked.any(), pool.is_picked.sum(), breeders)

        def parents_at(picks: Array) -> tuple[Any, Array]:
            places = choose(picks, breeders)
            return take(pool.genomes, order[places]), -places.astype(float)

        parents = Parents(genomes=pool.genomes, at=parents_at, exist=breeders > 0)
        encoding = self.encoding_for(state.spec)
        return offspring(key, self.population_size, parents, encoding, state.spec), state

    def tell(
        self, key: Array, state: InteractiveState, candidates: Any, evaluation: Evaluation
    ) -> tuple[InteractiveState, Metrics]:
        positions = jnp.zeros((self.population_size, 0))
        if state.spec.descriptor_bounds is not None:
            low, high = state.spec.descriptor_bounds
            positions = ((evaluation.descriptor - low) / (high - low)).clip(0, 1) - 0.5
        children = Pool(
            genomes=candidates,
            fitness=jnp.where(evaluation.valid, evaluation.fitness, 0),
            positions=positions,
            is_valid=evaluation.valid,
            is_picked=jnp.zeros_like(evaluation.valid),
        )
        kept = take(state.pool, self._ranking(state)[: self.shown])
        state = state.replace(
            pool=concatenate(kept, children),
            is_fresh=jnp.asarray(False),
            generations_left=state.generations_left - 1,
        )
        return state, {"utility": storable(state.utility.max())}

    def phenotype(self, state: InteractiveState, genome: Any) -> Any:
        return self.encoding_for(state.spec).develop(genome, state.spec)

    def footprint(self, state: InteractiveState) -> int:
        return self.encoding_for(state.spec).footprint(state.spec)

    def waits(self, state: InteractiveState) -> Array:
        return state.generations_left <= 0

    def verdict(self, state: InteractiveState) -> tuple[Any, Array]:
        pool = take(state.pool, self._ranking(state)[0])
        return pool.genomes, jnp.where(pool.is_valid, pool.fitness, -jnp.inf)

    def crowded(self, state: InteractiveState) -> Array:
        return self.encoding_for(state.spec).crowded(state.pool.genomes)

    def grow(self, state: InteractiveState) -> InteractiveState:
        genomes = self.encoding_for(state.spec).grow(state.pool.genomes)
        return state.replace(pool=state.pool.replace(genomes=genomes))

    def _ranking(self, state: InteractiveState) -> Array:
        """The picked first, whatever the critic says."""
        return jnp.lexsort((-state.utility, ~state.pool.is_picked))
