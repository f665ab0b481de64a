"""pycma, with its logging off, and a whole population evaluated in one NumPy call."""

import warnings

import cma
import numpy as np

from benchmarks.es.workloads import Workload

warnings.filterwarnings("ignore", module="cma")

QUIET = {"verbose": -9, "verb_log": 0, "verb_disp": 0}


class Search:
    def __init__(self, workload: Workload, **options: object) -> None:
        self.workload, self.options = workload, QUIET | {"popsize": workload.population} | options

    def restart(self, seed: int) -> None:
        start = np.full(self.workload.dims, self.workload.start)
        options = self.options | {"seed": seed + 1}
        self.es = cma.CMAEvolutionStrategy(start, self.workload.sigma, options)

    def advance(self, generations: int) -> None:
        for _ in range(generations):
            points = self.es.ask()
            self.es.tell(points, self.workload.function(np.array(points)).tolist())

    def score(self) -> float:
        return -float(self.es.best.f)

    def sizes(self) -> None:
        return None
