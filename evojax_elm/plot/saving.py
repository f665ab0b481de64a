"""All the pictures that fit a run."""

import os
from pathlib import Path

from evojax_elm import tasks
from evojax_elm.core.algorithm import Algorithm
from evojax_elm.core.task import Task
from evojax_elm.engine.result import Result
from evojax_elm.plot.curves import curves
from evojax_elm.plot.gallery import drawer, gallery
from evojax_elm.plot.heat_map import heat_map
from evojax_elm.plot.pictures import makes_images, samples
from evojax_elm.plot.walkers import walker_gif


def save_all(
    algorithm: Algorithm, task: Task, result: Result, directory: str | os.PathLike[str]
) -> list[Path]:
    """Write `curves.png`, `archive.png`, `elites.png`, `samples.png` and `walker.gif`, as apply."""
    directory = Path(directory).expanduser()
    directory.mkdir(parents=True, exist_ok=True)
    figures = {"curves.png": curves(result)}
    archive = getattr(result.state, "archive", None)
    if archive is not None and archive.size:
        figures["archive.png"] = heat_map(archive, _labels(task))
        if drawer(task):
            figures["elites.png"] = gallery(algorithm, task, result)
    if makes_images(task) and result.state.best.valid:
        figures["samples.png"] = samples(task, result)
    paths = [directory / name for name in figures]
    for path, figure in zip(paths, figures.values(), strict=True):
        figure.savefig(path)
    if isinstance(task, tasks.Sodarace) and result.state.best.valid:
        paths.append(directory / "walker.gif")
        walker_gif(result.best.phenotype, paths[-1], steps=task.steps, terrain=task.terrain)
    return paths


def _labels(task: Task) -> tuple[str, ...] | None:
    if isinstance(task, tasks.Sodarace):
        return "height", "width", "mass"
    if isinstance(task, tasks.ImageOptim) and task.block_size is None:
        return "red", "green", "blue"
    return None
