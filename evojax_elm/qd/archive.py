"""The best individual of each cell."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.evaluation import Evaluation, storable
from evojax_elm.core.random import choose
from evojax_elm.core.spec import Spec
from evojax_elm.core.struct import Struct
from evojax_elm.core.trees import materialise, take
from evojax_elm.qd.cells import Cells

_UNCLAIMED = np.iinfo(np.int32).max


class Elite(Struct):
    genome: Any
    fitness: Array
    descriptor: Array
    cell: Array


class Placement(NamedTuple):
    """How each candidate compares with the archive as it was before its batch."""

    cell: Array
    is_new: Array  # It is valid, and its cell was empty.
    improves: Array  # It is valid, and its cell was empty or held a worse elite.
    rival: Array  # The fitness that the cell held.


class Archive(Struct):
    """Arrays with the cells along their first axis. Genomes are any pytree.

    Attributes:
        fitness: The lowest finite number where a cell is not `occupied`.
        bounds: `(low, high)` of descriptors. One beyond them belongs to a cell at the edge.
        offset: What `qd_score` subtracts from each fitness.
    """

    fitness: Array
    genomes: Any
    descriptors: Array
    occupied: Array
    cells: Cells
    bounds: tuple[Array, Array]
    offset: Array
    size: Array  # How many cells are occupied.
    _filled: Array  # Those cells, first. With it, drawing parents needs no pass over all cells.
    _claims: Array  # Room for settling ties, which is all `_UNCLAIMED` between insertions.

    @classmethod
    def empty(cls, cells: Cells, spec: Spec, genome: Any) -> Archive:
        """For genomes shaped like this one, and the descriptors of `spec`."""
        low, high = (jnp.atleast_1d(jnp.asarray(side, float)) for side in spec.descriptor_bounds)
        cells.check(len(low))
        count = cells.count
        return cls(
            fitness=storable(jnp.full(count, -jnp.inf)),
            genomes=jax.tree.map(lambda x: jnp.zeros((count, *x.shape), x.dtype), genome),
            descriptors=jnp.zeros((count, len(low))),
            occupied=jnp.zeros(count, bool),
            cells=cells.built(len(low)),
            bounds=(low, high),
            offset=jnp.asarray(0 if spec.qd_offset is None else spec.qd_offset, float),
            size=jnp.int32(0),
            _filled=jnp.zeros(count, jnp.int32),
            _claims=jnp.full(count, _UNCLAIMED, jnp.int32),
        )

    @property
    def coverage(self) -> Array:
        """The share of cells that are occupied."""
        return self.size / self.occupied.shape[-1]

    @property
    def qd_score(self) -> Array:
        """The sum over the elites of their fitness above the task's offset."""
        return jnp.where(self.occupied, self.fitness - self.offset[..., None], 0).sum(-1)

    def insert(self, genomes: Any, evaluation: Evaluation) -> tuple[Archive, Placement]:
        """As if one at a time, in order: only a strictly fitter candidate replaces an elite."""
        valid, count = evaluation.valid, len(self.fitness)
        cell, cells = self.cells.locate(self.positions(evaluation.descriptor), valid)
        cell = jnp.where(valid, cell, 0).astype(jnp.int32)
        rival, taken = materialise((self.fitness[cell], self.occupied[cell]))
        improves = valid & (~taken | (evaluation.fitness > rival))

        def where(chosen: Array) -> Array:
            return jnp.where(chosen, cell, count)  # Past the end, where a write is dropped.

        # One winning index a cell, with which every leaf is written.
        order = jnp.arange(len(cell), dtype=jnp.int32)
        fitness = self.fitness.at[where(improves)].max(evaluation.fitness, mode="drop")
        leads = improves & (evaluation.fitness == fitness[cell])
        claims = self._claims.at[where(leads)].min(order, mode="drop")
        wins = leads & (claims[cell] == order)
        won, founds = where(wins), wins & ~taken

        def written(old: Array, new: ArrayLike) -> Array:
            return old.at[won].set(jnp.asarray(new, old.dtype), mode="drop")

        next_free = jnp.where(founds, self.size + jnp.cumsum(founds, dtype=jnp.int32) - 1, count)
        archive = self.replace(
            fitness=fitness,
            genomes=jax.tree.map(written, self.genomes, genomes),
            descriptors=written(self.descriptors, evaluation.descriptor),
            occupied=written(self.occupied, True),
            cells=cells,
            size=self.size + founds.sum(dtype=jnp.int32),
            _filled=self._filled.at[next_free].set(cell, mode="drop"),
            _claims=written(claims, _UNCLAIMED),
        )
        return archive, Placement(cell, valid & ~taken, improves, rival)

    def positions(self, descriptors: ArrayLike) -> Array:
        """Descriptors as shares of their range."""
        low, high = self.bounds
        descriptors = jnp.asarray(descriptors, float)
        if descriptors.shape[-1:] != low.shape:
            raise ConfigurationError(
                f"descriptors have shape {descriptors.shape}, but descriptor_bounds have "
                f"{low.shape}; give a bound for each number of a descriptor"
            )
        return ((descriptors - low) / (high - low)).clip(0, 1)

    def draw(self, uniform: Array) -> Elite:
        """An elite for each draw from [0, 1). The caller must see to it that `size` is not 0."""
        return self.elite(self._filled[choose(uniform, self.size)])

    def elite(self, cell: ArrayLike) -> Elite:
        """What one cell holds, or several."""
        cell = jnp.asarray(cell)
        genome, fitness, descriptor = take((self.genomes, self.fitness, self.descriptors), cell)
        return Elite(genome=genome, fitness=fitness, descriptor=descriptor, cell=cell)

    def nearest(self, descriptor: ArrayLike) -> Elite:
        """The elite whose descriptor is nearest, with each axis as a share of its range."""
        descriptor = jnp.atleast_1d(jnp.asarray(descriptor, float))
        self.positions(descriptor)
        if not isinstance(self.size, jax.core.Tracer) and self.size == 0:
            raise ConfigurationError("the archive is empty; run until an individual is valid")
        gaps = (self.descriptors - descriptor) / (self.bounds[1] - self.bounds[0])
        return self.elite(jnp.where(self.occupied, jnp.square(gaps).sum(1), jnp.inf).argmin())

    def table(self) -> dict[str, np.ndarray]:
        """The elites from the fittest down, as columns that `pandas.DataFrame` takes."""
        fitness, cell = np.asarray(self.fitness), np.flatnonzero(self.occupied)
        cell = cell[np.argsort(-fitness[cell], kind="stable")]
        axes = enumerate(np.asarray(self.descriptors)[cell].T)
        return {"cell": cell, "fitness": fitness[cell]} | {f"descriptor_{i}": x for i, x in axes}
