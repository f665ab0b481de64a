"""Walkers, standing and walking."""

import os
from typing import Any

import jax
import numpy as np

from evojax_elm.core.extras import require
from evojax_elm.core.files import local_path, writing
from evojax_elm.plot.canvas import panels
from evojax_elm.sodarace import Hills, Walker, simulate
from evojax_elm.sodarace.physics import DT, RADIUS
from evojax_elm.sodarace.walker import MAX_AMPLITUDE

_MOST_FRAMES, _FRAME_MS = 200, 50


def draw_walker(axes: Any, walker: Walker, positions: np.ndarray) -> list[Any]:
    """Links are redder the more they move. Returns what it drew."""
    walker, collections = jax.device_get(walker), require("matplotlib.collections", "plot")
    redness = walker.amplitude[walker.muscle_mask, None] / MAX_AMPLITUDE
    links = collections.LineCollection(
        positions[walker.ends[walker.muscle_mask]],
        colors=(1 - redness) * [0.55, 0.55, 0.6] + redness * [0.85, 0.2, 0.15],
    )
    joints = collections.EllipseCollection(
        *(2 * RADIUS, 2 * RADIUS, 0),
        units="xy",
        offsets=positions[walker.joint_mask],
        offset_transform=axes.transData,
        color="#234",
        zorder=3,
    )
    axes.set_aspect("equal")
    return [axes.add_collection(part, autolim=False) for part in (links, joints)]


def walker_gif(
    walker: Walker, path: str | os.PathLike[str], *, steps: int = 1785, terrain: Hills | None = None
) -> None:
    """Write the whole walk in at most ten seconds, so a long one is sped up."""
    every = max(-(-steps // _MOST_FRAMES), round(_FRAME_MS / 1000 / DT))
    motion = jax.device_get(simulate(walker, steps=steps, terrain=terrain, record_every=every))
    frames = np.concatenate([motion.start[None], motion.frames])
    body = frames[:, np.asarray(walker.joint_mask)]
    low, high = body.min((0, 1)) - 12, body.max((0, 1)) + 12
    figure, (axes,) = panels(1, 1, (8, np.clip(8 * (high - low)[1] / (high - low)[0], 1, 6) + 0.7))
    x = np.linspace(low[0], high[0], 400)
    level = np.zeros_like(x) if terrain is None else np.asarray(terrain(jax.device_put(x))[0])
    axes.fill_between(x, level - RADIUS, low[1], color="#cdc4b0")
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), yticks=[], aspect="equal", title=" ")

    # The background is drawn once, and each frame over a copy of it.
    canvas = require("matplotlib.backends.backend_agg", "plot").FigureCanvasAgg(figure)
    canvas.draw()
    background, images = canvas.copy_from_bbox(figure.bbox), []
    for number, positions in enumerate(frames):
        canvas.restore_region(background)
        travelled = abs(body[number, :, 0].mean() - body[0, :, 0].mean())
        axes.title.set_text(f"{number * every * DT:.1f} s, distance {travelled:.0f}")
        for part in draw_walker(axes, walker, positions):
            axes.draw_artist(part)
            part.remove()
        axes.draw_artist(axes.title)
        images.append(
            require("PIL.Image", "plot").fromarray(np.array(canvas.buffer_rgba())[..., :3])
        )
    with writing(path := local_path(path)):
        images[0].save(
            path, "GIF", save_all=True, append_images=images[1:], duration=_FRAME_MS, loop=0
        )
