"""pyribs, with a whole batch evaluated in one NumPy call, and one emitter where one will do."""

import math

import numpy as np
from ribs.archives import CVTArchive, GridArchive
from ribs.emitters import EvolutionStrategyEmitter, IsoLineEmitter
from ribs.schedulers import Scheduler

from benchmarks.qd.workloads import Workload


class Search:
    def __init__(self, workload: Workload) -> None:
        self.workload = workload

    def restart(self, seed: int) -> None:
        workload, start = self.workload, np.zeros(self.workload.dims)
        self.archive = self._archive(seed)
        if workload.cma_mae:
            soft = self._archive(seed, learning_rate=0.01, threshold_min=0)
            rules = {"ranker": "imp", "selection_rule": "mu", "restart_rule": "basic"}
            emitters = [
                EvolutionStrategyEmitter(
                    soft, x0=start, sigma0=0.5, batch_size=36, seed=seed + i, **rules
                )
                for i in range(workload.population // 36)
            ]
            self.scheduler = Scheduler(soft, emitters, result_archive=self.archive)
            return
        first = np.random.default_rng(seed).uniform(
            -math.pi, math.pi, (workload.population, workload.dims)
        )
        arm = {"initial_solutions": first, "bounds": [(-math.pi, math.pi)] * workload.dims}
        emitter = IsoLineEmitter(
            self.archive,
            iso_sigma=workload.iso_sigma,
            line_sigma=0.2,
            batch_size=workload.population,
            seed=seed,
            **(arm if workload.arm else {"x0": start}),
        )
        self.scheduler = Scheduler(self.archive, [emitter])

    def advance(self, generations: int) -> None:
        for _ in range(generations):
            self.scheduler.tell(*self.workload.evaluate(self.scheduler.ask()))

    def score(self) -> float:
        return float(self.archive.stats.qd_score)

    def sizes(self) -> None:
        return None

    def _archive(self, seed: int, **options: float):
        cells, reach = self.workload.cells, self.workload.reach
        options |= {
            "solution_dim": self.workload.dims,
            "ranges": [(-reach, reach)] * 2,
            "seed": seed,
        }
        options |= {"qd_score_offset": self.workload.offset}
        if isinstance(cells, int):
            return CVTArchive(centroids=cells, **options)
        return GridArchive(dims=cells, **options)


def centroids(count: int, dims: int) -> np.ndarray:
    return CVTArchive(solution_dim=1, centroids=count, ranges=[(0, 1)] * dims).centroids
