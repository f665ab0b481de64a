"""What a strategy gets for its evaluations."""

import functools
import math
import statistics
import time
from unittest import mock

import jax
import numpy as np

import evojax_elm as ex
from benchmarks import peers
from benchmarks.es import workloads
from benchmarks.es.workloads import Workload

_SEEDS, _TARGET, _MOST_EVALUATIONS = 11, -1e-8, 200_000
_FUNCTIONS = (
    *(workloads.sphere, workloads.ellipsoid, workloads.rotated_ellipsoid),
    *(workloads.cigar, workloads.discus, workloads.rosenbrock),
)


def _to_target(kind: type, function, dims: int, **peer_options: object) -> dict[str, object]:
    """Medians over seeds. A run that ends in a local optimum counts as endless."""
    start, sigma = (0.0, 0.5) if function is workloads.rosenbrock else (3.0, 1.0)
    size = 4 + int(3 * math.log(dims))

    def ours(seed: int) -> float:
        result = ex.run(
            kind(init_mean=start, sigma=sigma),
            ex.tasks.minimize(function, shape=dims),
            jax.random.key(seed),
            evaluations=_MOST_EVALUATIONS,
            target=_TARGET,
        )
        return result.evaluations if result.stop == "target" else math.inf

    def theirs(seed: int) -> float:
        workload = Workload(size, 1, 1, sigma, function=function, dims=dims, start=start)
        search = pycma(workload, **peer_options)
        search.restart(seed)
        for generation in range(1, _MOST_EVALUATIONS // size):
            search.advance(1)
            if search.score() >= _TARGET:
                return generation * size
            if generation % 100 == 0 and search.es.stop():
                break
        return math.inf

    record = {"strategy": kind.__name__, "function": function.__name__, "dims": dims}
    record["evaluations"] = float(statistics.median(map(ours, range(_SEEDS))))
    if pycma := peers.load("pycma:Search"):
        record["pycma"] = float(statistics.median(map(theirs, range(_SEEDS))))
        record["ratio"] = record["evaluations"] / record["pycma"]
    return record


def cma_evaluations() -> list[dict[str, object]]:
    full = [_to_target(ex.CMAES, function, dims) for dims in (10, 40) for function in _FUNCTIONS]
    return [*full, _to_target(ex.SepCMAES, workloads.ellipsoid, 100, CMA_diagonal=True)]


def overlapping_noise() -> list[dict[str, object]]:
    """The same searches with rows of noise that overlap, as they do by default, and that do not."""
    cases = [
        (functools.partial(ex.OpenES, population_size=512, sigma=0.05), workloads.sphere),
        (functools.partial(ex.OpenES, population_size=512, sigma=0.05), workloads.rosenbrock),
        (functools.partial(ex.SNES, population_size=256, sigma=0.1), workloads.ellipsoid),
        (functools.partial(ex.SepCMAES, population_size=256, sigma=0.1), workloads.ellipsoid),
    ]

    def values(make, function, label: str) -> dict[str, str]:
        task = ex.tasks.minimize(function, shape=2000)
        costs = -np.array(
            [
                ex.run(make(init_mean=0.5), task, jax.random.key(seed), generations=300).history[
                    "score"
                ]
                for seed in range(5)
            ]
        )
        return {
            f"{label}, {n}": f"{costs[:, n - 1].mean():.4g} ± {costs[:, n - 1].std(ddof=1):.2g}"
            for n in (50, 300)
        }

    records = [
        {"strategy": make.func.__name__, "function": f.__name__, **values(make, f, "default")}
        for make, f in cases
    ]
    jax.clear_caches()
    with mock.patch("evojax_elm.es.noise._CHEAP_DRAWS", 2**31):
        for record, case in zip(records, cases, strict=True):
            record |= values(*case, "independent")
    jax.clear_caches()
    return records


def pool() -> list[dict[str, object]]:
    """The same generations of LunarLander in the calling process, and on a worker for each core."""
    records = []
    for name, workers in (("serial", 0), ("pool", None)):
        try:
            task = ex.tasks.Gymnasium(name="LunarLander-v3", pool=ex.Pool(workers=workers))
        except ex.ConfigurationError as error:
            return [{"note": f"absent: {error}"}]
        times = []
        result = ex.run(
            ex.OpenES(),
            task,
            jax.random.key(0),
            generations=20,
            callbacks=[lambda _, times=times: times.append(time.perf_counter())],
        )
        seconds = np.diff(times)
        records.append(
            {
                "evaluation": name,
                "ms a generation": 1000 * float(np.median(seconds)),
                "steps a second": float(np.median(result.history["steps"][1:] / seconds)),
                "final score": float(result.best.fitness),
            }
        )
    records[1]["speed-up"] = records[0]["ms a generation"] / records[1]["ms a generation"]
    return records


ROWS = {"cma-evaluations": cma_evaluations, "es-noise": overlapping_noise, "pool": pool}
