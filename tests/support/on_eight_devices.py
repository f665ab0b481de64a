"""Checks that need several devices, and so a process of their own."""

import importlib.util
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np

import evojax_elm as ex
from evojax_elm.core.sharing import checked_mesh
from evojax_elm.engine.checks import checked_arguments
from evojax_elm.engine.chunk import chunk, compiled
from tests.support.toys import SPHERE, Climber, assert_trees_close

KEY = jax.random.key(0)
SHORT = ex.tasks.Pendulum(max_steps=10, normalize=True, scoring=ex.Scoring(repeats=3, every=2))
ARM = ex.tasks.PlanarArm(joints=6)
# No population divides by eight, and one is smaller.
PAIRS = {
    "OpenES": (ex.OpenES(population_size=21, encoding=ex.MLP(hidden=3)), SHORT),
    "CMAES": (ex.CMAES(population_size=6), SPHERE),
    "NEAT": (ex.NEAT(population_size=21), SHORT),
    "LowRankES": (ex.LowRankES(population_size=21, encoding=ex.MLP(hidden=80)), SHORT),
    "BIPOP": (ex.SepCMAES(population_size=9, restarts=ex.BIPOP()), SPHERE),
    "MAPElites": (ex.MAPElites(population_size=21), ARM),
    # On a fine grid, rounding alone takes some candidate over a border.
    "CMAMAE": (ex.CMAMAE(cells=ex.Grid(shape=(7, 7))), ARM),
}


def on_eight_devices(*names):
    """The results of these functions, or of `agrees` for these pairs, from such a process."""
    command = [sys.executable, "-m", __name__, *names]
    options = {"cwd": Path(__file__).parents[2], "env": os.environ | {"JAX_NUM_CPU_DEVICES": "8"}}
    return json.loads(subprocess.check_output(command, **options).splitlines()[-1])


def mesh(count):
    return jax.make_mesh((count,), ("devices",), devices=jax.devices()[:count])


def agrees(name):
    results = [ex.run(*PAIRS[name], KEY, generations=4, mesh=each) for each in (None, mesh(8))]
    assert_trees_close(*results, 2e-3)


def other_drivers():
    alone = ex.evolve(Climber(), SPHERE, KEY, generations=4)
    square = jax.make_mesh((2, 4), ("rows", "columns"))
    assert_trees_close(ex.evolve(Climber(), SPHERE, KEY, generations=4, mesh=square), alone)
    one, many = (
        ex.sweep(Climber(), SPHERE, KEY, generations=4, seeds=5, mesh=m) for m in (None, square)
    )
    assert_trees_close((one.best, one.history), (many.best, many.history))


def program(algorithm, task, devices):
    """A chunk as `run` compiles it, with each device's share in one batch, as on an accelerator."""
    algorithm, task, key = checked_arguments(algorithm, task, KEY)
    state = jax.eval_shape(ex.init, algorithm, task, key)
    arguments = (
        algorithm,
        task,
        ex.core.random.fast_key(key),
        state,
        np.float32(np.inf),
        np.int32(1),
    )
    where = checked_mesh(mesh(devices)) if devices > 1 else None
    return compiled(chunk, where, algorithm.population_size).lower(*arguments).compile()


def numbers_sent(compiled_program):
    """The sizes of the results of all exchanges between devices."""
    exchange = r"= (.*?) (?:all-gather|all-reduce|all-to-all|collective-permute)(?:-start)?\("
    results = re.findall(exchange, compiled_program.as_text())
    shapes = [shape for each in results for shape in re.findall(r"\w+\[([\d,]*)\]", each)]
    return sum(int(np.prod([int(side) for side in shape.split(",") if side])) for shape in shapes)


def sent_by_es():
    task = ex.tasks.minimize(lambda x: (x**2).sum(), shape=3000)
    return numbers_sent(program(ex.OpenES(population_size=500), task, 8))


def scaling(label, task, described=None):
    """The compiler's figures for one device, alone and as one of eight.

    It counts a loop's body once, so an episode of hundreds of steps counts as one step.
    """
    records = []
    for kind, own in ((ex.OpenES, task), (ex.NEAT, task), (ex.MAPElites, described or task)):
        one, eight = (program(kind(population_size=4096), own, count) for count in (1, 8))
        work = [each.cost_analysis()["flops"] / 1e6 for each in (one, eight)]
        memory = [each.memory_analysis().temp_size_in_bytes / 1e6 for each in (one, eight)]
        record = {"task": label, "algorithm": kind.__name__}
        for name, (alone, shared) in {"MFLOP": work, "MB": memory}.items():
            record |= {
                f"{name} on 1": alone,
                f"{name} on 8": shared,
                f"{name} fall": alone / shared,
            }
        records.append(record | {"numbers sent": numbers_sent(eight)})
    return records


def scaling_on_a_flow():
    env = ex.diffusion.Environment(base_model=ex.diffusion.film_mlp(KEY, shape=2), reward=np.sum)
    noise = ex.diffusion.NoiseTask(environment=env, descriptor=np.sum, descriptor_bounds=(-1, 1))
    return scaling("A 3 x 256 flow", ex.diffusion.ControlTask(environment=env), noise)


def scaling_on_the_maze():
    return scaling("Maze", ex.tasks.Maze())


def scaling_on_brax():
    if not importlib.util.find_spec("brax"):
        return [{"task": "Brax ant", "note": "absent"}]
    described = {"descriptor": lambda episode: episode.last[:2], "descriptor_bounds": ((-1, -1), 1)}
    return scaling("Brax ant", ex.tasks.Brax(name="ant", **described))


if __name__ == "__main__":
    print(
        json.dumps([agrees(name) if name in PAIRS else globals()[name]() for name in sys.argv[1:]])
    )
