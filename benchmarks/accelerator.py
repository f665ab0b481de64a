"""`python -m benchmarks.accelerator DIR`: checks and figures for a GPU, within eight minutes.

Each step is a process with a time limit of its own, so one that is slow or fails costs only itself.
Nothing is downloaded.
"""

import argparse
import dataclasses
import functools
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import jax

import evojax_elm as ex
from benchmarks import workloads as neat
from benchmarks.diffusion.speed import sampling
from benchmarks.es import workloads as es
from benchmarks.qd.workloads import Workload as Archive
from benchmarks.search import Run
from benchmarks.speed import RUN, compare
from benchmarks.survey.timing import milliseconds

_SECONDS, _SECONDS_OF_CHECKS = 450, 110
_POPULATION = int(os.environ.get("BENCHMARK_POPULATION", 16_384))
# These compare results with closed forms, NumPy, and single individuals.
_CHECKS = (
    "tests/test_full_size.py",
    "tests/encodings/graph/test_forward.py",
    "tests/es/test_updates.py",
    "tests/qd/test_archive.py",
    "tests/sodarace",
)


def _filled(workload: object, peer: str, generations: int, population: int = _POPULATION) -> object:
    sizes = {"population": population, "calls": 3, "generations": generations, "target": None}
    larger = functools.partial(dataclasses.replace, workload, **sizes)
    return lambda: compare(larger, RUN, {peer: f"{peer}:Search"})


def _sodarace() -> list[dict[str, object]]:
    search = Run(ex.MAPElites(population_size=_POPULATION), ex.tasks.Sodarace())
    return [{"library": "run", "ms a walker": milliseconds(search, 1) / _POPULATION}]


ROWS = {
    "filled-neat-cartpole": _filled(neat.cartpole(), "tensorneat", 10),
    "filled-neat-xor": _filled(neat.xor(), "tensorneat", 10),
    "filled-es-rosenbrock": _filled(es.open_es(10_000, 0, 0), "evosax", 20),
    "filled-es-cartpole": _filled(es.cartpole(16, 0, 0.1), "evosax", 10),
    "filled-es-low-rank": _filled(es.cartpole(128, 0, 0.03, "LowRankES"), "evosax", 10),
    "filled-cma-100": _filled(es.cma(100, 0, 0), "evosax", 50),
    "filled-cma-1000": _filled(es.cma(1000, 0, 0), "evosax", 10),
    "filled-qd-arm": _filled(Archive(True, 0, 0), "qdax", 20),
    "filled-qd-sphere": _filled(Archive(False, 0, 0), "pyribs", 10),
    "filled-qd-cma-mae": _filled(
        Archive(False, 0, 0, cma_mae=True), "pyribs", 3, _POPULATION // 36 * 36
    ),
    "filled-sodarace": _sodarace,
    "filled-diffusion": lambda: sampling(1, _POPULATION, 100),
}


def _step(arguments: list[object], seconds: float, log: Path) -> dict[str, object]:
    began, command = time.perf_counter(), [sys.executable, "-m", *map(str, arguments)]
    with log.open("w") as output:
        try:
            done = subprocess.run(command, stdout=output, stderr=output, timeout=seconds)
            outcome = "failed" if done.returncode else "done"
        except subprocess.TimeoutExpired:
            outcome = "out of time"
    return {"outcome": outcome, "s": round(time.perf_counter() - began)}


def main() -> None:
    deadline = time.perf_counter() + _SECONDS
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accelerator")
    parser.add_argument("out", type=Path, metavar="DIR")
    parser.add_argument("--allow-cpu", action="store_true", help="only to try this command")
    options = parser.parse_args()
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # The steps share the device with this.
    if jax.default_backend() == "cpu" and not options.allow_cpu:
        parser.error('JAX finds no accelerator; add yours, as in pip install ".[cuda13]"')
    options.out.mkdir(parents=True, exist_ok=True)

    steps = {name: ["benchmarks", "--only", name, "--out", options.out / name] for name in ROWS}
    steps = {"checks": ["pytest", "-q", "-n", "auto", "--maxprocesses", 8, *_CHECKS]} | steps
    outcomes = {}
    for done, (name, arguments) in enumerate(steps.items()):
        left = deadline - time.perf_counter()
        seconds = min(left, 2.5 * left / (len(steps) - done)) if done else _SECONDS_OF_CHECKS
        outcomes[name] = _step(arguments, max(seconds, 0), options.out / f"{name}.log")
        print(name, outcomes[name], flush=True)
        (options.out / "steps.json").write_text(json.dumps(outcomes, indent=1) + "\n")
    sys.exit(any(each["outcome"] != "done" for each in outcomes.values()))


if __name__ == "__main__":
    main()
