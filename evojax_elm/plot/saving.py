"""All the pictures that fit a run."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from evojax_elm import tasks
from evojax_elm.core.algorithm import Algorithm
from evojax_elm.core.files import local_path, writing
from evojax_elm.core.task import Task
from evojax_elm.engine.result import Result
from evojax_elm.engine.store.code import Unloaded
from evojax_elm.plot.curves import curves, species
from evojax_elm.plot.episode import episode
from evojax_elm.plot.gallery import drawer, gallery
from evojax_elm.plot.heat_map import heat_map
from evojax_elm.plot.pictures import image_grid, makes_images, samples
from evojax_elm.plot.walkers import walker_gif


def save_all(
    algorithm: Algorithm, task: Task, result: Result, directory: str | os.PathLike[str]
) -> list[Path]:
    """Write each picture that applies, as `curves.png`, `archive.png`, `walker.gif` and so on."""
    with writing(directory := local_path(directory)):
        directory.mkdir(parents=True, exist_ok=True)
    paths = []
    for name, figure in _figures(algorithm, task, result):
        paths.append(directory / f"{name}.png")
        figure.savefig(paths[-1])
    if isinstance(task, tasks.Sodarace) and result.state.best.valid:
        paths.append(directory / "walker.gif")
        walker_gif(result.best.phenotype, paths[-1], steps=task.steps, terrain=task.terrain)
    return paths


def _figures(algorithm: Algorithm, task: Task, result: Result) -> Iterator[tuple[str, Any]]:
    """Those that need the least of the task come first."""
    yield "curves", curves(result)
    if "species_sizes" in result.history:
        yield "species", species(result)
    archive = getattr(result.state, "archive", None)
    if archive is not None and archive.size:
        yield "archive", heat_map(archive, _labels(task))
        if drawer(task):
            yield "elites", gallery(algorithm, task, result)
    if not result.state.best.valid:
        return
    if isinstance(best := result.best.phenotype, Unloaded):
        best()
    if makes_images(task):
        yield "samples", samples(task, result)
    elif isinstance(task, tasks.Pattern):
        yield "picture", image_grid(task.picture(best)[None], columns=1)
    elif isinstance(task, tasks.Control):
        yield "episode", episode(task, best)


def _labels(task: Task) -> tuple[str, ...] | None:
    if isinstance(task, tasks.Sodarace):
        return "height", "width", "mass"
    if isinstance(task, tasks.ImageOptim) and task.block_size is None:
        return "red", "green", "blue"
    return None
