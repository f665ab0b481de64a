"""Samples of a generative model."""

import math
from typing import Any

import jax
import numpy as np

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.settings import Size, checked
from evojax_elm.diffusion import ControlTask, NoiseTask
from evojax_elm.engine.result import Result
from evojax_elm.plot.canvas import panels

_GAP, _WIDTH_INCHES, _SHOWN = 1, 7, 48


def image_grid(groups: Any, columns: int = 12) -> Any:
    """Pictures of [n, height, width] or [n, height, width, 1, 3 or 4], from 0 to 1.

    Args:
        groups: Such an array, or a dictionary of them by title, to show one below the other.
    """
    columns = checked("columns", Size, columns)
    groups = groups if isinstance(groups, dict) else {"": groups}
    sheets = {title: _sheet(np.asarray(images), columns) for title, images in groups.items()}
    tallest = max(sheet.shape[0] / sheet.shape[1] for sheet in sheets.values())
    figure, axes = panels(len(sheets), 1, (_WIDTH_INCHES, _WIDTH_INCHES * tallest + 0.4))
    for panel, (title, sheet) in zip(axes, sheets.items(), strict=True):
        draw_image(panel, sheet)
        panel.set_title(title, fontsize="medium", parse_math=False)
        panel.set_axis_off()
    return figure


def samples(task: Any, result: Result) -> Any:
    """The model's own samples above the steered ones."""
    env, key, values = task.environment, jax.random.key(0), task.conditioning
    rows = np.arange(_SHOWN)
    values = values.rows(rows % task.samples_each)
    plain = env.sampled(key, rows, values)
    if isinstance(task, ControlTask):
        steered = task.controlled(result.best.phenotype).sampled(key, rows, values)
    else:
        plain, steered = plain[:12], task.decoded(result.best.phenotype)
    groups = {"The model alone": plain, "Steered": steered}
    return image_grid(
        {f"{name}: reward {each.rewards.mean():.3g}": each.sample for name, each in groups.items()}
    )


def makes_images(task: Any) -> bool:
    if not isinstance(task, ControlTask | NoiseTask):
        return False
    model = task.environment.base_model
    like = jax.eval_shape(
        lambda x: model.decoded(model.layout.tree(x)), np.zeros(model.layout.dims)
    )
    return _is_image(getattr(like, "shape", ()))


def draw_image(axes: Any, image: np.ndarray) -> None:
    axes.imshow(np.clip(image, 0, 1), cmap="gray", vmin=0, vmax=1, interpolation="nearest")


def _is_image(shape: tuple[int, ...]) -> bool:
    return len(shape) >= 2 and shape[2:] in ((), (1,), (3,), (4,))


def _sheet(images: np.ndarray, columns: int) -> np.ndarray:
    if not _is_image(images.shape[1:]) or not images.size:
        raise ConfigurationError(
            f"the pictures have shape {images.shape}; give [n, height, width], with channels last"
        )
    images = images.reshape(*images.shape[:3], -1).astype(float)
    rows = math.ceil(len(images) / columns)
    margins = (0, rows * columns - len(images)), (0, _GAP), (0, _GAP), (0, 0)
    tiles = np.pad(images, margins, constant_values=1)
    _, height, width, channels = tiles.shape
    tiles = tiles.reshape(rows, columns, height, width, channels).swapaxes(1, 2)
    return tiles.reshape(rows * height, columns * width, channels)
