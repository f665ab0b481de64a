"""pycma on COCO's own functions, in float64."""

import contextlib

import cma
import cocoex
import numpy as np

from benchmarks.es.bbob import BUDGETS, SIGMA
from benchmarks.peers.pycma import QUIET


class _Finished(Exception):
    pass


def single(task, seed: int, restarts: int = 0) -> np.ndarray:
    problem = cocoex.BareProblem("bbob", task.function, task.dims, task.instance)
    rng, values = np.random.default_rng(seed), []

    def gap(x: np.ndarray) -> float:
        values.append(problem(x) - problem.best_value())
        if values[-1] <= 1e-8 or len(values) == BUDGETS[-1]:
            raise _Finished
        return values[-1]

    with contextlib.suppress(_Finished):
        start, options = lambda: rng.normal(size=task.dims), QUIET | {"seed": seed}
        cma.fmin2(gap, start, SIGMA, options, restarts=restarts)
    return np.array(values)


def ipop(task, seed: int) -> np.ndarray:
    return single(task, seed, restarts=9)
