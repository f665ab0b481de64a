"""Candidates as data that the page can draw."""

import base64
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm import tasks
from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.spec import ImageSpec
from evojax_elm.core.task import Task
from evojax_elm.sodarace import Walker, simulate
from evojax_elm.sodarace.physics import DT, RADIUS
from evojax_elm.sodarace.walker import MAX_AMPLITUDE

_SIDE, _STEPS_A_FRAME, _MOST_FRAMES = 112, 3, 200

Scenes = Callable[[Any], list[dict[str, Any]]]


def scenes_of(task: Task) -> Scenes:
    """From phenotypes along a leading axis."""
    if isinstance(task, tasks.Sodarace):
        return lambda walkers: _walks(task, walkers)
    if isinstance(task, tasks.Pattern):
        return lambda networks: _pictures(_painted(task, networks))
    if isinstance(task.spec, ImageSpec):
        return _pictures
    raise ConfigurationError(
        f"the page shows Pattern, Sodarace and pictures, and not {task.label}; pass a function "
        "as the chooser"
    )


def _pictures(pictures: Array) -> list[dict[str, Any]]:
    return [
        {
            "width": each.shape[1],
            "height": len(each),
            "rgb": base64.b64encode(each.tobytes()).decode(),
        }
        for each in np.asarray(pictures).astype(np.uint8)
    ]


@jax.jit
def _painted(task: tasks.Pattern, networks: Any) -> Array:
    return jnp.round(255 * jax.lax.map(lambda network: task.picture(network, _SIDE), networks))


def _walks(task: tasks.Sodarace, walkers: Walker) -> list[dict[str, Any]]:
    walkers, frames, ground = jax.device_get((walkers, *_motion(task, walkers)))
    scenes = []
    for number, positions in enumerate(frames):
        joints, muscles = walkers.joint_mask[number], walkers.muscle_mask[number]
        scenes.append(
            {
                # Flat, since thousands of small lists would set off a full garbage collection.
                "frames": positions[:, joints].astype(float).round(1).ravel().tolist(),
                "joints": int(joints.sum()),
                "size": float(np.ptp(positions[0, joints], axis=0).max()),
                "links": (np.cumsum(joints) - 1)[walkers.ends[number][muscles]].tolist(),
                "effort": (walkers.amplitude[number][muscles] / MAX_AMPLITUDE).tolist(),
                "seconds": _stride(task) * DT,
                "radius": RADIUS,
                "ground": ground.astype(float).round(1).tolist(),
            }
        )
    return scenes


@jax.jit
def _motion(task: tasks.Sodarace, walkers: Walker) -> tuple[Array, Array]:
    def frames(walker: Walker) -> Any:
        options = {"terrain": task.terrain, "record_every": _stride(task)}
        return simulate(walker, steps=task.steps, **options).frames

    x = jnp.linspace(-600, 600, 2 if task.terrain is None else 301)
    level = 0 * x if task.terrain is None else task.terrain(x)[0]
    return jax.vmap(frames)(walkers), jnp.stack([x, level - RADIUS], 1)


def _stride(task: tasks.Sodarace) -> int:
    return max(_STEPS_A_FRAME, -(-task.steps // _MOST_FRAMES))
