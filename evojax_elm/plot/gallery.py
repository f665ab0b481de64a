"""Elites side by side."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from evojax_elm import tasks
from evojax_elm.core.algorithm import Algorithm
from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.spread import spread_out
from evojax_elm.core.task import Task
from evojax_elm.diffusion import NoiseTask
from evojax_elm.engine.result import Result
from evojax_elm.plot.canvas import panels
from evojax_elm.plot.pictures import draw_image, makes_images
from evojax_elm.plot.walkers import draw_walker
from evojax_elm.qd import Archive

Draw = Callable[[Any, Any, Any], None]
"""`(axes, task, phenotype)`."""


def gallery(
    algorithm: Algorithm, task: Task, result: Result, count: int = 12, draw: Draw | None = None
) -> Any:
    """The best elite, and others of the fitter half that differ most from those before them.

    Args:
        draw: `(axes, task, phenotype)` draws one. The bundled tasks that can be drawn need none.
    """
    draw, state = draw or drawer(task), result.state
    if draw is None:
        raise ConfigurationError(f"there is no picture of {task.label}'s phenotypes; pass draw=")
    if not getattr(state, "archive", None) or not state.archive.size:
        raise ConfigurationError("this result has no elites; run MAPElites or a CMA emitter")
    elites = [state.archive.elite(cell) for cell in _varied(state.archive, count)]
    figure, axes = panels(len(elites), 4, (2.4, 2.4))
    for panel, elite in zip(axes, elites, strict=True):
        phenotype = algorithm.phenotype(state.algorithm_state, elite.genome)
        draw(panel, task, task.adapt(state.task_state, phenotype))
        panel.set(xticks=[], yticks=[])
        panel.set_title(f"fitness {elite.fitness:,.6g}", fontsize="medium")
    return figure


def drawer(task: Task) -> Draw | None:
    if isinstance(task, NoiseTask) and makes_images(task):
        return _decoded
    return next((draw for kind, draw in _DRAWERS.items() if isinstance(task, kind)), None)


def _varied(archive: Archive, count: int) -> list[int]:
    cells = archive.table()["cell"]
    cells = cells[: max(len(cells) // 2, count)]
    positions = np.asarray(archive.positions(archive.descriptors[cells]))
    return cells[sorted(spread_out(positions, [], count))].tolist()


def _image(axes: Any, task: Any, picture: Any) -> None:
    axes.imshow(np.asarray(picture, np.uint8), interpolation="none")


def _decoded(axes: Any, task: Any, noise: Any) -> None:
    draw_image(axes, np.asarray(task.decoded(noise).sample[0]))


def _string(axes: Any, task: Any, symbols: Any) -> None:
    axes.text(
        0.5, 0.5, task.decode(symbols)[:40], ha="center", family="monospace", parse_math=False
    )


def _walker(axes: Any, task: Any, walker: Any) -> None:
    draw_walker(axes, walker, np.asarray(walker.positions))
    reach = task.max_width / 2 + 5
    axes.set(xlim=(-reach, reach), ylim=(-5, task.max_height + 5))


def _arm(axes: Any, task: Any, angles: Any) -> None:
    joints = np.append(0, np.cumsum(np.exp(1j * np.cumsum(angles)))) / len(angles)
    axes.plot(joints.real, joints.imag, marker="o", markevery=[-1])
    axes.set(xlim=(-1, 1), ylim=(-1, 1), aspect="equal")


def _maze(axes: Any, task: Any, network: Any) -> None:
    for x0, y0, x1, y1 in task.walls:
        axes.plot((x0, x1), (y0, y1), color="#234")
    axes.plot(*np.vstack([task.start, _path(task, network)]).T)
    axes.plot(*task.goal, marker="*", markersize=12)
    axes.set(xlim=(0, 1), ylim=(0, 1), aspect="equal")


@jax.jit
def _path(task: tasks.Maze, network: Any) -> jax.Array:
    def note(path: jax.Array, time: jax.Array, running: jax.Array, state: Any) -> jax.Array:
        return path.at[time].set(jnp.where(running, jnp.stack(state[:2]), jnp.nan), mode="drop")

    key, blank = jax.random.key(0), jnp.full((task.max_steps, 2), jnp.nan)
    return task.rollout(key, network, task.reset(key), task.max_steps, blank, note).log


_DRAWERS: dict[type, Draw] = {
    tasks.ImageOptim: _image,
    tasks.MatchString: _string,
    tasks.Sodarace: _walker,
    tasks.PlanarArm: _arm,
    tasks.Maze: _maze,
}
