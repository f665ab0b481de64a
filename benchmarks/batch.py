"""What batch jobs cost and gain: checkpoints, devices and sweeps."""

import contextlib
import statistics
import tempfile
import time
from collections.abc import Iterator
from unittest import mock

import jax
import numpy as np

import evojax_elm as ex
from benchmarks.speed import compile_times
from evojax_elm.engine.driver import Driver
from evojax_elm.engine.store.directory import RunDirectory
from tests.support.on_eight_devices import on_eight_devices

_KEY, _SEEDS = jax.random.key(0), 64


def checkpoint_cost() -> list[dict[str, object]]:
    """The share of a long run that goes into its directory, the last checkpoint included.

    A clock around the directory's own work sees 1%, where two whole runs differ by more than that.
    """
    pairs = {
        "NEAT, CartPole": (ex.NEAT(population_size=1000), ex.tasks.CartPole(), 100),
        "CMAES, 100 parameters": (ex.CMAES(), ex.tasks.BBOB(function=15, dims=100), 100),
        "MAPElites, a million cells": (
            ex.MAPElites(cells=ex.Grid(shape=(1000, 1000))),
            ex.tasks.ProjectedSphere(),
            400,
        ),
    }
    records = []
    for name, (*pair, length) in pairs.items():
        with tempfile.TemporaryDirectory() as out, _clocked() as spent:
            began = time.perf_counter()
            result = ex.run(*pair, _KEY, seconds=length, out=out)
            seconds = time.perf_counter() - began
        shares = {f"{part}, %": 100 * sum(each) / seconds for part, each in spent.items()}
        records.append({"run": name, "generations": result.generations, "s": seconds} | shares)
    return records


def with_and_without() -> list[dict[str, object]]:
    """The fastest of those runs as a whole, since its history is written while the device works."""
    pair = ex.CMAES(), ex.tasks.BBOB(function=15, dims=100)
    ex.run(*pair, _KEY, generations=1)
    paces: dict[bool, list[float]] = {False: [], True: []}
    for saves in (False, True, True, False, False, True):
        with tempfile.TemporaryDirectory() as out:
            began = time.perf_counter()
            result = ex.run(*pair, _KEY, seconds=55, out=out if saves else None)
            paces[saves].append(result.generations / (time.perf_counter() - began))
    return [
        {"directory": saves, "generations a second": statistics.median(each)}
        | {"least": min(each), "most": max(each)}
        for saves, each in paces.items()
    ]


@contextlib.contextmanager
def _clocked() -> Iterator[dict[str, list[float]]]:
    spent: dict[str, list[float]] = {}

    def clocked(name: str, method):
        def timed(*arguments):
            began = time.perf_counter()
            outcome = method(*arguments)
            spent.setdefault(name, []).append(time.perf_counter() - began)
            return outcome

        return timed

    parts = {"open": RunDirectory, "log": RunDirectory, "save": Driver, "finish": RunDirectory}
    with contextlib.ExitStack() as stack:
        for name, owner in parts.items():
            stack.enter_context(mock.patch.object(owner, name, clocked(name, getattr(owner, name))))
        yield spent


def sweeps() -> list[dict[str, object]]:
    """64 seeds as one sweep, and as 64 calls of `run`, which also compile only once."""
    jobs = {
        "CMAES, Rastrigin": (ex.CMAES(), ex.tasks.BBOB(function=15, dims=10), 500),
        "OpenES, CartPole": (ex.OpenES(population_size=32), ex.tasks.CartPole(), 30),
        "NEAT, XOR": (ex.NEAT(), ex.tasks.XOR(), 30),
    }
    records = []
    for name, (*pair, generations) in jobs.items():

        def together(pair=pair, generations=generations):
            return ex.sweep(*pair, _KEY, generations=generations, seeds=_SEEDS).best.fitness

        def apart(pair=pair, generations=generations):
            keys = (jax.random.fold_in(_KEY, seed) for seed in range(_SEEDS))
            return [ex.run(*pair, key, generations=generations).best.fitness for key in keys]

        for way, call in {"sweep": together, "64 runs": apart}.items():
            with compile_times() as compiling:
                began = time.perf_counter()
                fitness = np.array(call())
                first = time.perf_counter() - began
            seconds = []
            for _ in range(3):
                began = time.perf_counter()
                np.array(call())
                seconds.append(time.perf_counter() - began)
            records.append(
                {"job": name, "way": way, "programs": len(compiling["backend_compile"])}
                | {"first s": first, "later s": statistics.median(seconds)}
                | {"median fitness": float(np.median(fitness))}
            )
    return records


def devices() -> list[dict[str, object]]:
    tables = on_eight_devices("scaling_on_a_flow", "scaling_on_brax", "scaling_on_the_maze")
    return [record for table in tables for record in table]


ROWS = {
    "checkpoints": checkpoint_cost,
    "checkpoints-whole": with_and_without,
    "devices": devices,
    "sweeps": sweeps,
}
