"""The share of COCO's 51 targets, from 100 down to 1e-8, that is reached within a budget.

Every search starts from a standard normal point, and has no bounds.
"""

import functools

import jax
import numpy as np

import evojax_elm as ex
from benchmarks import peers

DIMS, INSTANCES, BUDGETS, SIGMA = 10, (1, 2, 3), (1_000, 10_000, 50_000), 2.0
_TARGETS = np.logspace(2, -8, 51)


def ours(task: ex.tasks.BBOB, seed: int, **settings: object) -> np.ndarray:
    """The value of every evaluation in turn, or a bound on it that is right for the best so far."""
    strategy = ex.CMAES(sigma=SIGMA, **settings)
    result = ex.run(strategy, task, jax.random.key(seed), evaluations=BUDGETS[-1], target=-1e-8)
    return np.repeat(-result.history["best_fitness"], result.evaluations // result.generations)


def in_float64(task: ex.tasks.BBOB, seed: int, **settings: object) -> np.ndarray:
    with jax.enable_x64():
        return ours(task, seed, **settings)


def shares() -> list[dict[str, object]]:
    solvers = {
        "CMAES": ours,
        "CMAES, IPOP": functools.partial(ours, restarts=ex.IPOP()),
        "CMAES, IPOP, float64": functools.partial(in_float64, restarts=ex.IPOP()),
        "pycma": peers.load("pycma_bbob:single"),
        "pycma, IPOP": peers.load("pycma_bbob:ipop"),
        "evosax": peers.load("evosax_bbob:single"),
    }
    records = []
    for name, solve in solvers.items():
        if solve is None:
            records.append({"library": name, "note": "absent"})
            continue
        reached = []
        for function in range(1, 25):
            for instance in INSTANCES:
                task = ex.tasks.BBOB(function=function, dims=DIMS, instance=instance, bounded=False)
                values = solve(task, 100 * function + instance)
                reached.append([np.mean(np.nanmin(values[:n]) <= _TARGETS) for n in BUDGETS])
        percentages = 100 * np.mean(reached, 0)
        records.append(
            {"library": name}
            | {f"% at {n:,}": float(share) for n, share in zip(BUDGETS, percentages, strict=True)}
        )
    return records


ROWS = {"bbob": shares}
