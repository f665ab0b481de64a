"""Time a generation, with the QD score after equal evaluations."""

import jax
import numpy as np

import evojax_elm as ex
from benchmarks import search
from benchmarks.qd.workloads import Workload
from benchmarks.speed import compare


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


class AskAndTell(Run):
    """By hand, with outcomes that pass through NumPy."""

    def restart(self, seed: int) -> None:
        self.key = jax.random.key(seed)
        self.state = self.algorithm.init(self.key, self.task.spec)

    def advance(self, generations: int) -> None:
        self.key, *keys = jax.random.split(self.key, 1 + generations)
        for key in keys:
            candidates, self.state = self.algorithm.ask(key, self.state)
            fitness, descriptor = map(np.asarray, _outcomes(self.task, candidates))
            evaluation = ex.Evaluation(fitness=fitness, descriptor=descriptor)
            self.state, _ = self.algorithm.tell(key, self.state, candidates, evaluation)
        jax.block_until_ready(self.state)

    def score(self) -> float:
        return float(self.state.archive.qd_score)


@jax.jit
def _outcomes(task: ex.Task, points: jax.Array) -> tuple[jax.Array, jax.Array]:
    evaluation = jax.vmap(task.evaluate, (None, 0))(None, points)
    return evaluation.fitness, evaluation.descriptor


def _row(workload: Workload, ours: dict, others: dict):
    return lambda: compare(lambda: workload, ours, others)


_RUN = {"run": Run}
_INTERFACES = _RUN | {"evolve": Evolve, "ask and tell": AskAndTell}
_PYRIBS = {"pyribs": "pyribs:Search"}

ROWS = {
    "qd-sphere": _row(Workload(False, 540, 500), _INTERFACES, _PYRIBS),
    "qd-arm": _row(Workload(True, 1024, 100), _INTERFACES, _PYRIBS | {"QDax": "qdax:Search"}),
    "qd-cma-mae": _row(Workload(False, 540, 200, cma_mae=True), _INTERFACES, _PYRIBS),
    "qd-cvt": _row(Workload(False, 540, 500, cells=10_000), _RUN, _PYRIBS),
    "qd-million-cells": _row(Workload(False, 540, 1000, cells=(1000, 1000)), _RUN, _PYRIBS),
}
