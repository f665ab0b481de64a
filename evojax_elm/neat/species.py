"""The table of species."""

from jax import Array

from evojax_elm.core.struct import Struct


class Species(Struct):
    """Every field is [max_species]. A row without offspring is free for a new species."""

    id: Array  # int32; never used twice in a run
    size: Array  # int32, members among the parents
    survivors: Array  # int32, how many of its fittest members breed
    offspring: Array  # int32, its share of the next generation
    elites: Array  # int32, how many of those are copies of its fittest members
    best_fitness: Array  # float, the best that it has ever had
    stagnation: Array  # int32, generations since that improved

    @property
    def alive(self) -> Array:
        return self.offspring > 0
