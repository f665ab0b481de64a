"""Time a generation, with the QD score after equal evaluations."""

import jax
import numpy as np

import evojax_elm as ex
from benchmarks import search
from benchmarks.qd.workloads import Workload
from benchmarks.speed import row


class Run(search.Run):
    def __init__(self, workload: Workload) -> None:
        self.task = ex.tasks.PlanarArm() if workload.arm else ex.tasks.ProjectedSphere()
        size = workload.cells
        cells = ex.CVT(num_cells=size) if isinstance(size, int) else ex.Grid(shape=size)
        emitter = ex.IsoLine(iso_sigma=workload.iso_sigma)
        self.algorithm = (
            ex.CMAMAE()
            if workload.cma_mae
            else ex.MAPElites(cells=cells, emitter=emitter, population_size=workload.population)
        )

    def score(self) -> float:
        return float(self.result.state.archive.qd_score)

    def sizes(self) -> None:
        return None


class Evolve(Run):
    drive = staticmethod(ex.evolve)


class AskAndTell(Run, search.AskAndTell):
    def evaluated(self, candidates: jax.Array) -> ex.Evaluation:
        fitness, descriptor = map(np.asarray, _outcomes(self.task, candidates))
        return ex.Evaluation(fitness=fitness, descriptor=descriptor)

    def score(self) -> float:
        return float(self.state.archive.qd_score)


@jax.jit
def _outcomes(task: ex.Task, points: jax.Array) -> tuple[jax.Array, jax.Array]:
    evaluation = jax.vmap(task.evaluate, (None, 0))(None, points)
    return evaluation.fitness, evaluation.descriptor


_RUN = {"run": Run}
_INTERFACES = _RUN | {"evolve": Evolve, "ask and tell": AskAndTell}
_PYRIBS = {"pyribs": "pyribs:Search"}

ROWS = {
    "qd-sphere": row(Workload(False, 540, 500), _INTERFACES, _PYRIBS),
    "qd-arm": row(Workload(True, 1024, 100), _INTERFACES, _PYRIBS | {"QDax": "qdax:Search"}),
    "qd-cma-mae": row(Workload(False, 540, 200, cma_mae=True), _INTERFACES, _PYRIBS),
    "qd-cvt": row(Workload(False, 540, 500, cells=10_000), _RUN, _PYRIBS),
    "qd-million-cells": row(Workload(False, 540, 1000, cells=(1000, 1000)), _RUN, _PYRIBS),
}
