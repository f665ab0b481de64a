"""Drawing a given picture."""

import os
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.evaluation import Evaluation
from evojax_elm.core.extras import require
from evojax_elm.core.files import local_path
from evojax_elm.core.settings import Size
from evojax_elm.core.spec import ImageSpec
from evojax_elm.core.struct import static
from evojax_elm.core.task import Task

_MOST_PIXELS = 512 * 512


class ImageOptim(Task):
    """Fitness is −Σ |picture − target_img|, over pixels and channels that run from 0 to 255.

    Attributes:
        target_img: A file, or an array of [height, width] or with 1, 3 or 4 channels. Integers run
            to 255, and floats to 1 unless one exceeds that. Transparent parts become black. By
            default OpenELM's yellow disc.
        block_size: The descriptor is the three channels' means, over the whole picture or over
            each block of this many pixels a side.
    """

    target_img: Any = None
    block_size: Size | None = static(None)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.target_img, jax.core.Tracer):
            self._set(target_img=_pixels(_disc() if self.target_img is None else self.target_img))

    @property
    def spec(self) -> ImageSpec:
        height, width, _ = self.target_img.shape
        size = 3 * len(self._pooling(height)) * len(self._pooling(width))
        picture = jnp.asarray(self.target_img, float)
        worst: Any = -jnp.maximum(picture, 255 - picture).sum()
        return ImageSpec(
            height=height,
            width=width,
            descriptor_bounds=(np.zeros(size), np.full(size, 255)),
            qd_offset=worst,
        )

    @property
    def target(self) -> float:
        return 0.0

    def evaluate(self, key: Array, phenotype: Array) -> Evaluation:
        picture, wanted = (
            jnp.moveaxis(x, 2, 0).astype(float) for x in (phenotype, self.target_img)
        )
        if self.block_size is None:
            descriptor = picture.reshape(3, -1).mean(1)
        else:
            rows, columns = map(self._pooling, picture.shape[1:])
            pooled = jnp.einsum("ih,chw,jw->ijc", rows, picture, columns, precision="highest")
            descriptor = pooled.ravel()
        return Evaluation(fitness=-jnp.abs(picture - wanted).sum(), descriptor=descriptor)

    def _pooling(self, length: int) -> np.ndarray:
        """[blocks, length] weights. The last block is shorter if the size does not divide."""
        block = np.arange(length) // (self.block_size or length)
        member = block == np.arange(block[-1] + 1)[:, None]
        return member / member.sum(1, keepdims=True)


def _disc() -> np.ndarray:
    inside = np.square(np.indices((32, 32)) - 16).sum(0) <= 100
    return inside[..., None] * np.array([255, 255, 0])


def _pixels(source: Any) -> np.ndarray:
    """uint8 [height, width, 3]."""
    image = _read(source) if isinstance(source, str | os.PathLike) else np.asarray(source)
    image = image[..., None] if image.ndim == 2 else image
    if image.ndim != 3 or image.shape[2] not in (1, 3, 4) or image.dtype.kind not in "buif":
        raise ConfigurationError(
            f"target_img is {image.dtype}{list(image.shape)}; give numbers of shape [height, "
            "width] or [height, width, 3], or a file's path"
        )
    if not 0 < image.shape[0] * image.shape[1] <= _MOST_PIXELS:
        raise ConfigurationError(
            f"target_img is {image.shape[1]} by {image.shape[0]}; resize it to at most 512 by 512"
        )
    image = image * (255.0 if image.dtype.kind in "bf" and image.max() <= 1 else 1.0)
    if not ((image >= 0) & (image <= 255)).all():
        raise ConfigurationError("target_img has values outside 0 to 255; scale it to that range")
    if image.shape[2] == 4:
        image = image[..., :3] * image[..., 3:] / 255
    return np.broadcast_to(image.round().astype(np.uint8), (*image.shape[:2], 3)).copy()


def _read(path: str | os.PathLike[str]) -> np.ndarray:
    try:
        with require("PIL.Image", "plot").open(local_path(path)) as file:
            image = require("PIL.ImageOps", "plot").exif_transpose(file)
            # Pillow would clip 16-bit grey, not scale it.
            deep = image.mode.startswith("I;16")
            return np.asarray(image) / 65535 if deep else np.asarray(image.convert("RGBA"))
    except OSError as error:
        raise ConfigurationError(f"cannot read {path}: {error}; give an image file") from None
