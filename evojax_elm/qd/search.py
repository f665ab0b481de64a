"""What all algorithms with an archive share."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.core.algorithm import Algorithm
from evojax_elm.core.encoding import Encoding, Metrics
from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.evaluation import Evaluation, population_evaluation
from evojax_elm.core.memory import check_fits
from evojax_elm.core.spec import Spec
from evojax_elm.core.struct import Struct
from evojax_elm.core.trees import take, total_bytes
from evojax_elm.encodings.defaults import default_encoding
from evojax_elm.qd.archive import Archive
from evojax_elm.qd.cells import CVT, Cells, Grid

_MOST_GRID_DIMS = 3


class ArchiveState(Struct):
    archive: Archive
    spec: Spec


class ArchiveSearch(Algorithm):
    """A candidate is a genome.

    Attributes:
        cells: `Grid`, `CVT`, `Unstructured`, or your own. By default a grid in up to three
            dimensions, and a CVT in more.
        encoding: By default the one that the task's spec suggests; for networks a small `MLP`.
    """

    default_cells: ClassVar[int] = 1024

    cells: Cells | None = None
    encoding: Encoding | None = None

    def phenotype(self, state: ArchiveState, genome: Any) -> Any:
        return self.encoding_for(state.spec).develop(genome, state.spec)

    def nominees(self, key: Array, state: ArchiveState) -> Any:
        return take(state.archive.genomes, state.archive.fitness.argmax()[None])

    def footprint(self, state: ArchiveState) -> int:
        return self.encoding_for(state.spec).footprint(state.spec)

    def keepsakes(self, state: ArchiveState) -> dict[str, Any]:
        table = state.archive.table()
        genomes = jax.tree.map(lambda leaf: np.asarray(leaf)[table["cell"]], state.archive.genomes)
        return {"elites.csv": table, "elites.npz": genomes}

    def check_spec(self, spec: Spec, task: str = "the task") -> None:
        super().check_spec(spec, task)
        if spec.descriptor_bounds is None:
            raise ConfigurationError(
                f"{type(self).__name__} sorts by a descriptor, and {task} has none; give it "
                "descriptor_bounds=, and a control task descriptor= too"
            )
        self.encoding_for(spec).check_spec(spec, task)
        cells = self._cells(spec)
        cells.check(_dims(spec))
        each = total_bytes(self.genome_shapes(spec)) + 4 * _dims(spec) + 13
        check_fits(f"an archive of {cells.count:,} cells", cells.count * each, "use fewer cells")

    def encoding_for(self, spec: Spec) -> Encoding:
        return self.encoding or default_encoding(spec)

    def genome_shapes(self, spec: Spec) -> Any:
        return _sample.eval_shape(self.encoding_for(spec), spec)

    def empty_archive(self, spec: Spec) -> Archive:
        self.check_spec(spec)
        return Archive.empty(self._cells(spec), spec, self.genome_shapes(spec))

    def described(self, evaluation: Any) -> Evaluation:
        evaluation = population_evaluation(evaluation, self.population_size)
        if evaluation.descriptor is None:
            raise ConfigurationError(
                "tell needs descriptors; pass evojax_elm.Evaluation(fitness=, descriptor=)"
            )
        return evaluation

    def diagnostics(self, archive: Archive, improves: Array) -> Metrics:
        return {
            "coverage": archive.coverage,
            "qd_score": archive.qd_score,
            "improvements": improves.sum(dtype=jnp.int32),
        }

    def _cells(self, spec: Spec) -> Cells:
        dims = _dims(spec)
        if self.cells is not None:
            return self.cells
        if dims > _MOST_GRID_DIMS:
            return CVT(num_cells=self.default_cells)
        return Grid(shape=(round(self.default_cells ** (1 / dims)),) * dims)


def _dims(spec: Spec) -> int:
    return np.size(spec.descriptor_bounds[0])


@jax.jit
def _sample(encoding: Encoding, spec: Spec) -> Any:
    return encoding.sample(jax.random.key(0), spec)
