"""The default way to breed graphs."""

import dataclasses
from collections.abc import Callable

from jax import Array

from evojax_elm.core.random import split
from evojax_elm.core.settings import Settings
from evojax_elm.core.trees import materialise, select, take
from evojax_elm.encodings.graph.crossover import GraphCrossover
from evojax_elm.encodings.graph.genome import GraphGenome
from evojax_elm.encodings.graph.mutation import GraphMutation


class GraphVariation(Settings):
    """Crossover of two parents, then mutation.

    Attributes:
        crossover: `(key, fitter, other)` to a genome.
        mutation: `(key, genome)` to a genome.
    """

    crossover: Callable[..., GraphGenome] = dataclasses.field(default_factory=GraphCrossover)
    mutation: Callable[..., GraphGenome] = dataclasses.field(default_factory=GraphMutation)

    def __call__(self, key: Array, parents: GraphGenome, parent_fitness: Array) -> GraphGenome:
        crossover_key, mutation_key = split(key)
        first, second = take(parents, 0), take(parents, -1)
        in_order = parent_fitness[0] >= parent_fitness[-1]
        fitter, other = select(in_order, (first, second), (second, first))
        return self.mutation(
            mutation_key, materialise(self.crossover(crossover_key, fitter, other))
        )
