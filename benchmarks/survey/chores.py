"""What surrounds a search: set-up, the directory, the command, exports, reports and the pool."""

import functools
import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np

import evojax_elm as ex
from benchmarks import peers
from benchmarks.es.workloads import rosenbrock
from benchmarks.survey.cases import ARCHIVES, GRAPHS, SIZES, STRATEGIES

_KEY, _GENERATIONS = jax.random.key(0), 20
_PAIRINGS = {
    "OpenES, MLP, Acrobot": STRATEGIES,
    "NEAT, layered, data": GRAPHS,
    "MAPElites, grid, arm": ARCHIVES,
}


def _seconds(call: Callable[[], object]) -> float:
    return timeit.timeit(lambda: jax.block_until_ready(call()), number=1)


def _with_a_directory(algorithm: ex.Algorithm, task: ex.Task, folder: Path) -> dict[str, object]:
    out, run = folder / "run", functools.partial(ex.run, algorithm, task, _KEY)
    run(generations=3 * _GENERATIONS)
    record = {
        "run s": _seconds(lambda: run(generations=_GENERATIONS)),
        "with out s": _seconds(lambda: run(generations=_GENERATIONS, out=out)),
        "load s": _seconds(lambda: ex.load(out, trust=True)),
        "report s": _seconds(lambda: ex.report(out, trust=True)),
    }
    if isinstance(task.spec, ex.NetworkSpec):
        policy = ex.export.Policy.of_run(out, trust=True)
        for form in ("json", "numpy", "onnx"):
            record[f"{form} s"] = _seconds(functools.partial(policy.save, folder / "export", form))
    for rounds, name in enumerate(("command s", "cached s"), 2):
        command = [sys.executable, "-m", "evojax_elm", "resume", out, "--trust"]
        command += ["--set", f"generations={rounds * _GENERATIONS}"]
        variables = os.environ | {"XDG_CACHE_HOME": str(folder)}
        began = time.perf_counter()
        subprocess.run(command, env=variables, check=True, capture_output=True)
        record[name] = time.perf_counter() - began
    return record


def directories() -> list[dict[str, object]]:
    """Twenty generations each time. The command resumes the run, and has to import and compile."""
    records = []
    for name, family in _PAIRINGS.items():
        for label in ("usual", "10 x width"):
            with tempfile.TemporaryDirectory() as folder:
                record = _with_a_directory(*family[name].made(SIZES[label])[1], Path(folder))
            records.append({"pairing": name, "size": label} | record)
    return records


def centroids() -> list[dict[str, object]]:
    records = []
    for dims, count in ((2, 700), (2, 7000), (8, 700), (8, 7000), (24, 700), (24, 7000)):
        seconds = _seconds(functools.partial(ex.CVT(num_cells=count).built, dims))
        records.append({"dimensions": dims, "cells": count, "s": seconds})
        if count < 1000 and (peer := peers.load("pyribs:centroids")):
            records[-1]["pyribs s"] = _seconds(functools.partial(peer, count, dims))
    return records


def _rosenbrock_in_a_while(repeats: int, x: np.ndarray) -> float:
    return [rosenbrock(x) for _ in range(repeats)][-1]


def host_tasks() -> list[dict[str, object]]:
    """Beside a plain loop over the same calls, in one process."""
    records = []
    for population, repeats in ((16, 1), (160, 1), (1600, 1), (160, 100)):
        function = functools.partial(_rosenbrock_in_a_while, repeats)
        task, times = ex.tasks.minimize(function, shape=30, host=True), []
        clock = [lambda report, times=times: times.append(report.seconds)]
        ex.run(ex.OpenES(population_size=population), task, _KEY, generations=12, callbacks=clock)
        alone = timeit.timeit(
            functools.partial(function, np.ones(30, np.float32)), number=population
        )
        record = {"population": population, "run ms": 1000 * np.median(np.diff(times))}
        records.append(record | {"evaluations ms": 1000 * alone})
    return records


ROWS = {"survey-directories": directories, "survey-cvt": centroids, "survey-host": host_tasks}
