"""NEAT: the graph encoding, its variation, and speciated selection."""

import dataclasses
import os
from typing import Annotated, Any, ClassVar, Self

import jax
import jax.numpy as jnp
import pydantic
from jax import Array

from evojax_elm.core.algorithm import Algorithm
from evojax_elm.core.compiling import jit_without_copies
from evojax_elm.core.encoding import Metrics, Variation
from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.evaluation import population_evaluation, storable
from evojax_elm.core.lanes import computed_if
from evojax_elm.core.random import fast_key, split, uniform
from evojax_elm.core.settings import Size
from evojax_elm.core.sharing import split_up
from evojax_elm.core.spec import NetworkSpec, Spec, check_sizes
from evojax_elm.core.struct import Struct, static
from evojax_elm.core.trees import cast_like, is_traced, select, take
from evojax_elm.encodings.graph import CTRNN, Graph, GraphDistance, GraphGenome
from evojax_elm.encodings.graph.seeds import gathered
from evojax_elm.neat.classic.config import neat_arguments
from evojax_elm.neat.selection import Ranking, Selection, first_places, homes
from evojax_elm.neat.speciation import Distance, Lineage, Speciation, ThresholdSpeciation
from evojax_elm.neat.species import Species


class NEATState(Struct):
    """The last generation that had a valid member, and the plan for breeding from it."""

    population: GraphGenome
    ranking: Ranking
    species: Species
    speciation: Any
    spec: NetworkSpec

    @property
    def champions(self) -> Array:
        """For each species with members, the index of its fittest in `population`."""
        return self.ranking.order.at[first_places(self.species)].get(mode="clip")


class NEAT(Algorithm):
    """NeuroEvolution of Augmenting Topologies (Stanley and Miikkulainen, 2002).

    The defaults are one set for all tasks; `evojax_elm.neat.paper()` gives the paper's.

    Attributes:
        variation: `(key, parents, parent_fitness)` to a child; by default the encoding's own.
        distance: Two genomes to a number.
        seeds: Graphs, batches of them, or JSON files. The first generation is each of them as it
            is, and then their children.
    """

    accepts: ClassVar[type[Spec]] = NetworkSpec

    population_size: Annotated[Size, pydantic.Field(ge=2)] = static(150)
    encoding: Graph = dataclasses.field(default_factory=Graph)
    variation: Variation | None = None
    distance: Distance = dataclasses.field(default_factory=GraphDistance)
    speciation: Speciation = dataclasses.field(default_factory=ThresholdSpeciation)
    selection: Selection = dataclasses.field(default_factory=Selection)
    seeds: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.seeds is not None and not is_traced(self.seeds):
            self._set(seeds=gathered(self.seeds, self.encoding))
            if (count := len(self.seeds.no_ops)) > self.population_size:
                raise ConfigurationError(f"there are {count} seeds; raise population_size to that")

    @classmethod
    def from_neat_python(
        cls, path: str | os.PathLike[str], *, ctrnn: CTRNN | None = None, seeds: Any = None
    ) -> Self:
        """With the settings of one of neat-python's INI files. Any that have no effect are logged.

        Args:
            ctrnn: If the project builds `neat.ctrnn.CTRNN`s, which its file does not say.
        """
        return cls(**neat_arguments(path, ctrnn), seeds=seeds)

    def check_spec(self, spec: Spec, task: str = "the task") -> None:
        super().check_spec(spec, task)
        self.encoding.check_spec(spec, task)
        if self.seeds is not None and isinstance(spec, NetworkSpec):
            check_sizes(
                "each seed", self.seeds.signature.sizes, self.encoding.signature(spec), task
            )

    def footprint(self, state: NEATState) -> int:
        return self.encoding.footprint(state.spec)

    @jax.jit
    def init(self, key: Array, spec: NetworkSpec) -> NEATState:
        self.check_spec(spec)
        size = self.population_size
        keys = split(fast_key(key), size)
        none = jnp.zeros(self.speciation.max_species, jnp.int32)
        everyone = none.at[0].set(size)
        return NEATState(
            population=self._first_generation(keys, spec),
            ranking=Ranking(
                order=jnp.arange(size, dtype=jnp.int32), fitness=storable(jnp.full(size, -jnp.inf))
            ),
            # One species whose members are all elites: the first `ask` returns them unchanged.
            species=Species(
                id=none,
                size=everyone,
                survivors=everyone,
                offspring=everyone,
                elites=everyone,
                best_fitness=storable(jnp.full(none.shape, -jnp.inf)),
                stagnation=none,
            ),
            speciation=self.speciation.init(),
            spec=spec,
        )

    @jit_without_copies
    def ask(self, key: Array, state: NEATState) -> tuple[GraphGenome, NEATState]:
        size = self.population_size
        selection_key, variation_key = split(fast_key(key))
        places, is_elite = self.selection.choose_parents(selection_key, state.species, size)
        no_mishaps = jnp.zeros(size, jnp.int32)
        population = state.population.replace(overflows=no_mishaps, no_ops=no_mishaps)

        def bred(keys: Array, places: Array, is_elite: Array) -> GraphGenome:
            parents = take(population, state.ranking.order[places])
            vary = jax.vmap(self.variation or self.encoding.variation)
            children = vary(keys, parents, state.ranking.fitness[places])
            elites = take(parents, (slice(None), 0))
            return select(is_elite, elites, cast_like(children, elites))

        return split_up(bred, split(variation_key, size), places, is_elite), state

    @jit_without_copies
    def tell(
        self, key: Array, state: NEATState, candidates: GraphGenome, evaluation: Any
    ) -> tuple[NEATState, Metrics]:
        evaluation = population_evaluation(evaluation, self.population_size)
        speciation_key, selection_key = split(fast_key(key))
        lineage = Lineage(
            home=homes(state.species, self.population_size)[0],
            representatives=take(state.population, state.champions),
            alive=state.species.alive,
        )
        labels, speciation = self.speciation.assign(
            speciation_key, state.speciation, candidates, lineage, self.distance
        )
        labels = jnp.clip(labels, 0, self.speciation.max_species - 1).astype(jnp.int32)
        ranking, species = self.selection.rank(selection_key, state.species, labels, evaluation)
        told = state.replace(
            population=candidates, ranking=ranking, species=species, speciation=speciation
        )
        # With nobody valid, the same parents breed again. None is copied from an invalid start.
        unproven = state.ranking.fitness.max() == storable(-jnp.inf)
        retry = state.replace(
            species=state.species.replace(elites=jnp.where(unproven, 0, state.species.elites))
        )
        state = computed_if(evaluation.valid.any(), lambda: cast_like(told, retry), retry)
        census = {"species_ids": species.id, "species_sizes": species.size}
        return state, {
            "species": (species.size > 0).sum(),
            **census,
            **self.encoding.metrics(candidates),
        }

    @jax.jit
    def phenotype(self, state: NEATState, genome: GraphGenome) -> Any:
        return self.encoding.develop(genome, state.spec)

    def nominees(self, key: Array, state: NEATState) -> GraphGenome:
        """One random species' champion: the best genome may overfit where another does not."""
        species = jnp.where(state.species.alive, uniform(key, len(state.champions)), -1).argmax()
        return take(state.population, state.champions[species, None])

    def crowded(self, state: NEATState) -> Array:
        return self.encoding.crowded(state.population)

    def grow(self, state: NEATState) -> NEATState:
        return state.replace(population=self.encoding.grow(state.population))

    def _first_generation(self, keys: Array, spec: NetworkSpec) -> GraphGenome:
        if self.seeds is None:
            return jax.vmap(lambda key: self.encoding.sample(key, spec))(keys)
        count, places = len(self.seeds.no_ops), jnp.arange(len(keys))
        seeds = jax.tree.map(jnp.asarray, self.seeds)
        parents = take(seeds, jnp.stack([places % count] * 2, 1))
        vary = jax.vmap(self.variation or self.encoding.variation)
        children, copies = (
            vary(keys, parents, jnp.zeros((len(keys), 2))),
            take(seeds, places % count),
        )
        return select(places < count, copies, cast_like(children, copies))
