"""Pictures as lists of drawing operations."""

from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.core.encoding import Encoding, Metrics
from evojax_elm.core.random import choose, normal_from, split, uniform
from evojax_elm.core.settings import Size
from evojax_elm.core.spec import ImageSpec, Spec
from evojax_elm.core.struct import Struct, static
from evojax_elm.core.trees import materialise, select, take

ELLIPSE, RECTANGLE = 0, 1
_SMALLEST_RADIUS = 0.005
_SHIFTS = np.array([16, 8, 0], np.int32)
_UNROLLED = 16


class Operations(Struct):
    """Opaque shapes, painted in order. Lengths are shares of the picture's sides."""

    kind: Array  # int32 [operations], ELLIPSE or RECTANGLE
    centre: Array  # [operations, 2], as (row, column)
    radii: Array  # [operations, 2]
    colour: Array  # [operations, 3], from 0 to 1
    mask: Array  # bool [operations]


class Drawing(Encoding):
    """A child has one operation added, removed, changed, reordered, or taken from its other parent.

    Attributes:
        operations: The most in one picture.
    """

    accepts: ClassVar[type[Spec]] = ImageSpec

    operations: Size = static(16)

    def sample(self, key: Array, spec: ImageSpec) -> Operations:
        shapes_key, mask_key = split(key)
        shapes = jax.vmap(_shape)(uniform(shapes_key, self.operations, 7))
        draws = uniform(mask_key, self.operations)
        return shapes.replace(mask=(draws < 2 / self.operations) | (draws == draws.min()))

    def develop(self, genome: Operations, spec: ImageSpec) -> Array:
        """The picture on black: [height, width, 3], from 0 to 255."""
        return painted(genome, spec)

    def vary(
        self, key: Array, parents: Operations, parent_fitness: Array, spec: ImageSpec
    ) -> Operations:
        first, second = take(parents, 0), take(parents, -1)
        plan_key, places_key = split(key)
        draws, order = uniform(plan_key, 25), uniform(places_key, 3, self.operations)
        edit, places = draws[0], jnp.arange(self.operations)
        used, free, theirs = (
            (order + jnp.stack([first.mask, ~first.mask, second.mask])).argmax(1).astype(jnp.int32)
        )

        old = take(first, used)
        step = 0.3 * 0.02 ** draws[1] * normal_from(draws[2:9]) * (draws[9:16] < 0.5)
        changed = Operations(
            kind=old.kind ^ (draws[16] < 0.05),
            centre=(old.centre + step[:2]).clip(0, 1),
            radii=(old.radii + step[2:4]).clip(_SMALLEST_RADIUS, 1),
            colour=(old.colour + 2 * step[4:]).clip(0, 1),
            mask=jnp.asarray(True),
        )
        other = choose(draws[17], self.operations)
        swapped = take(
            first, jnp.where(places == used, other, jnp.where(places == other, used, places))
        )
        child = select(places == used, changed, first)
        for below, option in (
            (0.4, select(places == free, _shape(draws[18:]), first)),
            (0.25, first.replace(mask=first.mask & (places != used))),
            (0.15, select(places == theirs, second, first)),
            (0.05, swapped),
        ):
            child = select(edit < below, option, child)
        return child

    def footprint(self, spec: ImageSpec) -> int:
        return 4 * spec.height * spec.width

    def metrics(self, genomes: Operations) -> Metrics:
        return {"operations": genomes.mask.sum(-1).mean(dtype=float)}


def painted(genome: Operations, spec: ImageSpec, under: Array | None = None) -> Array:
    """The shapes on a picture, or on black."""
    rows, columns = np.indices((spec.height, spec.width)).reshape(2, -1) + 0.5
    # With a colour packed into one integer, a shape costs one choice a pixel, not three.
    packed = _packed(jnp.round(255 * genome.colour))
    reach = jnp.where(genome.mask, 1.0, -1.0)
    scale = 1 / jnp.maximum(genome.radii, _SMALLEST_RADIUS)

    def paint(canvas: Array, shape: tuple[Array, ...]) -> tuple[Array, None]:
        kind, centre, scale, reach, colour = shape
        down = jnp.square((rows / spec.height - centre[0]) * scale[0])
        across = jnp.square((columns / spec.width - centre[1]) * scale[1])
        distance = jnp.where(kind == ELLIPSE, down + across, jnp.maximum(down, across))
        return jnp.where(distance <= reach, colour, canvas), None

    shapes = materialise((genome.kind, genome.centre, scale, reach, packed))
    ground = jnp.zeros(len(rows), jnp.int32) if under is None else _packed(under).ravel()
    canvas = materialise(jax.lax.scan(paint, ground, shapes, unroll=_UNROLLED)[0])
    channels = (canvas >> _SHIFTS[:, None] & 255).astype(float)
    return channels.T.reshape(spec.height, spec.width, 3)


def _packed(colours: Array) -> Array:
    return (colours.astype(jnp.int32) << _SHIFTS).sum(-1, jnp.int32)


def _shape(draws: Array) -> Operations:
    """A random one, from seven draws. Its kind comes from the low digits of the first."""
    return Operations(
        kind=(draws[0] * 4096).astype(jnp.int32) % 2,
        centre=draws[:2],
        radii=0.7 * 0.05 ** draws[2:4],
        colour=(1.4 * draws[4:] - 0.2).clip(0, 1),
        mask=jnp.asarray(True),
    )
