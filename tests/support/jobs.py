"""A small job of each family, and ways to run one as a queue would: in a process, and unkindly."""

import random
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

import evojax_elm as ex
from evojax_elm.cli import experiment
from tests.support.toys import assert_trees_equal

FAMILIES = {
    # The capacity is so small that it must grow.
    "neat": """
        task = { type = "CartPole", max_steps = 30, scoring = { repeats = 2, every = 4 } }
        [algorithm]
        type = "NEAT"
        population_size = 21
        encoding.capacity = { hidden = 1, connections = 12 }
        encoding.variation.mutation.add_node = 0.5
    """,
    "es": """
        task = { type = "Pendulum", max_steps = 20, normalize = true, scoring = { every = 4 } }
        [algorithm]
        type = "OpenES"
        population_size = 21
        encoding = { type = "MLP", hidden = 3 }
    """,
    "cma": """
        algorithm = { type = "CMAES", restarts = { type = "BIPOP", max_population = 24 } }
        task = { type = "ProjectedRastrigin", dims = 4 }
    """,
    "qd": """
        task = { type = "PlanarArm", joints = 5 }
        [algorithm]
        type = "MAPElites"
        population_size = 21
        cells = { type = "CVT", num_cells = 16 }
    """,
    "diffusion": """
        algorithm = { type = "PGPE", population_size = 8, encoding = { type = "MLP", hidden = 2 } }
        [task]
        type = "ControlTask"
        samples = 4
        scoring = { repeats = 2, every = 4 }
        [task.environment]
        type = "Environment"
        base_model = "GaussianMixture"
        reward = "tests.support.mixtures:rightwards"
        discretization_steps = 4
    """,
}
_ROOT = Path(__file__).parents[2]
_PATIENCE = 300


def experiment_file(family, folder):
    (path := folder / f"{family}.toml").write_text(FAMILIES[family])
    return path


def preset(name):
    """Skips the test if an extra is missing, and trains no model."""
    extras = {"neat-acrobot": "gymnax", "es-brax": "brax", "es-playground": "mujoco_playground"}
    for prefix, module in extras.items():
        if name.startswith(prefix):
            pytest.importorskip(module, reason="needs an extra")
    untrained = ["task.environment.training_steps=1"] if name.startswith("diffusion") else []
    return experiment.load(name, untrained)


def start(*arguments, **options):
    command = [sys.executable, "-m", "evojax_elm", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(command, cwd=_ROOT, **pipes, **options)


def finish(process, status=0):
    try:
        output = process.communicate(timeout=_PATIENCE)[0]
    finally:
        process.kill()
    assert process.returncode == status, output
    return output


def wait_until(condition, process):
    deadline = time.monotonic() + _PATIENCE
    while not condition():
        assert process.poll() is None, process.communicate()[0]
        assert time.monotonic() < deadline
        time.sleep(0.002)


def newest(out):
    names = (path.name for path in out.glob("checkpoints/*"))
    return max(map(int, filter(str.isdecimal, names)), default=0)


def on_two_hosts(*arguments):
    """Two processes with two devices each, on loopback."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
    joining = "--devices", 2, "--coordinator", address, "--processes", 2, "--process-id"
    return [start(*arguments, *joining, number) for number in range(2)]


def killed_again_and_again(family, folder, kills):
    """Checks that the result is the undisturbed one. Returns how many kills cut a save short."""
    generations, rng, out = 12 * kills, random.Random(family), folder / "killed"
    command = "run", experiment_file(family, folder), "--set", f"generations={generations}"
    again = [(*command, "--out", out, "--set", "checkpoints.every=3"), ("resume", out, "--trust")]

    cut_short = 0
    for kill in range(kills):
        before, process = newest(out), start(*again[kill % 2])
        try:
            if kill % 5 == 0:  # While it starts; the first time, before any checkpoint.
                wait_until((out / "run.json").exists, process)
                time.sleep(rng.uniform(0, 0.3 if kill == 0 else 2))
            else:
                wait_until(lambda before=before: newest(out) > before, process)
                if kill % 2:
                    wait_until(lambda: any(out.glob("checkpoints/*tmp*")), process)
                time.sleep(rng.uniform(0, 0.02 if kill % 2 else 0.15))
        finally:
            process.kill()
        finish(process, -9)
        cut_short += kill % 5 > 0 and any(out.glob("checkpoints/*tmp*"))
    finish(start(*again[1]))
    finish(start(*command, "--out", folder / "calm"))

    results = [ex.load(folder / name) for name in ("killed", "calm")]
    assert_trees_equal(*results)
    for name in ("history.csv", "best.json"):
        assert (out / name).read_text() == (folder / "calm" / name).read_text()
    return cut_short
