"""The Sodarace preset through `run`, and its walkers in Box2D on the same cores; per walker."""

import time
from collections.abc import Callable

import jax
import loky
import numpy as np

import evojax_elm as ex
from evojax_elm.cli.experiment import load

_TIMED_GENERATIONS = 20


def speed(
    population: int | None = None, when_ready: Callable[[], None] = lambda: None
) -> list[dict[str, object]]:
    preset, key = load("map-elites-sodarace"), jax.random.key(0)
    algorithm, task = preset.algorithm, preset.task
    options = preset.options
    if population:
        algorithm = algorithm.replace(population_size=population)
        options = {"generations": _TIMED_GENERATIONS}
    result = ex.run(algorithm, task, key, **options)
    when_ready()
    began = time.perf_counter()
    later = ex.run(algorithm, task, key, generations=_TIMED_GENERATIONS, state=result)
    ours = 1000 * (time.perf_counter() - began) / later.evaluations

    archive = result.state.archive
    elites = [archive.elite(cell) for cell in archive.table()["cell"]]
    walkers = [elite.genome.to_dict() for elite in elites]
    record = {
        "library": "run",
        "ms": ours,
        "joints": float(np.mean([len(walker["joints"]) for walker in walkers])),
        "muscles": float(np.mean([len(walker["muscles"]) for walker in walkers])),
        "coverage %": 100 * float(archive.coverage),
        "final score": float(result.best.fitness),
    }
    try:
        from tests.support.box2d_world import displacement
    except ImportError:
        return [record | {"note": "Box2D is absent"}]
    with loky.ProcessPoolExecutor() as pool:
        list(pool.map(displacement, walkers[: 8 * loky.cpu_count()]))
        began = time.perf_counter()
        replayed = np.abs(list(pool.map(displacement, walkers, chunksize=4)))
        theirs = 1000 * (time.perf_counter() - began) / len(walkers)
    kept = 100 * replayed[:10] / [float(elite.fitness) for elite in elites[:10]]
    record |= {"speed-up": theirs / ours, "least of the top ten in Box2D, %": kept.min()}
    return [record, {"library": "Box2D", "ms": theirs, "final score": float(replayed[0])}]


ROWS = {"sodarace": speed}
