"""`python -m benchmarks.accelerator DIR`: checks and figures for a GPU, within eight minutes.

Each step is a process. All compile at once, and then each is timed with the machine to itself.
Nothing is downloaded.
"""

import argparse
import contextlib
import dataclasses
import fcntl
import functools
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import jax

from benchmarks import tables
from benchmarks import workloads as neat
from benchmarks.diffusion.speed import sampling
from benchmarks.es import workloads as es
from benchmarks.headline import TARGETS, Record
from benchmarks.qd import sodarace
from benchmarks.qd.workloads import Workload as Archive
from benchmarks.speed import RUN, compare

_SECONDS = 460
_POPULATION = int(os.environ.get("BENCHMARK_POPULATION", 16_384))
_TARGETS = {name: 20 if name.startswith("neat") else 2 for name in TARGETS}
# These compare results with closed forms, NumPy, and single individuals.
_CHECKS = (
    "tests/test_full_size.py",
    "tests/encodings/graph/test_forward.py",
    "tests/es/test_updates.py",
    "tests/qd/test_archive.py",
    "tests/sodarace",
)

Row = Callable[[], list[Record]]


def _wait_until_alone() -> None:
    """A step's standard input is a lock, which all of them share until they are ready."""
    fcntl.flock(sys.stdin, fcntl.LOCK_EX)


def _filled(workload: object, peer: str, generations: int, population: int = _POPULATION) -> Row:
    sizes = {"population": population, "calls": 6, "generations": generations, "target": None}
    larger = functools.partial(dataclasses.replace, workload, **sizes)
    return lambda: compare(larger, RUN, {peer: f"{peer.lower()}:Search"}, _wait_until_alone)


ROWS = {
    "neat-xor": _filled(neat.xor(), "TensorNEAT", 10),
    "neat-cartpole": _filled(neat.cartpole(), "TensorNEAT", 10),
    "es-rosenbrock": _filled(es.open_es(10_000, 0, 0), "evosax", 50),
    "es-cartpole": _filled(es.cartpole(16, 0, 0.1), "evosax", 20),
    "es-low-rank": _filled(es.cartpole(128, 0, 0.03, "LowRankES"), "evosax", 5),
    "cma-100": _filled(es.cma(100, 0, 0), "evosax", 50),
    "cma-1000": _filled(es.cma(1000, 0, 0), "evosax", 20),
    "qd-sphere": _filled(Archive(False, 0, 0), "pyribs", 30),
    "qd-arm": _filled(Archive(True, 0, 0), "QDax", 100),
    "qd-cma-mae": _filled(Archive(False, 0, 0, cma_mae=True), "pyribs", 3, _POPULATION // 36 * 36),
    "sodarace": lambda: sodarace.speed(_POPULATION, _wait_until_alone),
    "diffusion": lambda: sampling(1, _POPULATION, 100, _wait_until_alone),
}


def _started(arguments: list[object], name: str, folder: Path) -> subprocess.Popen:
    with (folder / "lock").open("w") as lock, (folder / f"{name}.log").open("w") as log:
        fcntl.flock(lock, fcntl.LOCK_SH)
        command = [sys.executable, "-m", *map(str, arguments)]
        return subprocess.Popen(command, stdin=lock, stdout=log, stderr=log)


def _all_steps(folder: Path) -> list[str]:
    """Returns the steps that failed or ran out of time."""
    deadline, logs = time.perf_counter() + _SECONDS, folder / "steps"
    logs.mkdir(parents=True, exist_ok=True)
    steps = {name: [__spec__.name, logs, "--step", name] for name in ROWS}
    steps["checks"] = ["pytest", "-q", "-n", 4, "--dist", "load", *_CHECKS]
    processes = {name: _started(arguments, name, logs) for name, arguments in steps.items()}
    for process in processes.values():
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(max(deadline - time.perf_counter(), 0))
        process.kill()
    done = [name for name, process in processes.items() if process.wait() == 0]
    rows = {name: json.loads((logs / f"{name}.json").read_text()) for name in ROWS if name in done}
    print(tables.write(folder, rows, _TARGETS))
    return [name for name in steps if name not in done]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accelerator")
    parser.add_argument("out", type=Path, metavar="DIR")
    parser.add_argument("--step", choices=ROWS, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.step:
        (options.out / f"{options.step}.json").write_text(json.dumps(ROWS[options.step]()))
        return
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # The steps share the device's memory.
    if jax.default_backend() == "cpu":
        parser.error('JAX finds no accelerator; add yours, as in pip install ".[cuda13]"')
    if failed := _all_steps(options.out):
        sys.exit(f"failed or out of time: {', '.join(failed)}; see {options.out / 'steps'}")


if __name__ == "__main__":
    main()
