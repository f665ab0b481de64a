"""A given picture, with shapes painted over it."""

from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from evojax_elm.core.encoding import Encoding
from evojax_elm.core.settings import Size
from evojax_elm.core.spec import ImageSpec, Spec
from evojax_elm.core.struct import Struct, static
from evojax_elm.encodings.drawing import Drawing, Operations, painted


class Retouched(Struct):
    canvas: Array  # uint8 [height, width, 3]
    shapes: Operations


class Retouching(Encoding):
    """A child keeps its first parent's canvas, and varies the shapes as `Drawing` does."""

    accepts: ClassVar[type[Spec]] = ImageSpec

    operations: Size = static(16)

    def sample(self, key: Array, spec: ImageSpec) -> Retouched:
        black = jnp.zeros((spec.height, spec.width, 3), jnp.uint8)
        return Retouched(canvas=black, shapes=self._drawing.sample(key, spec))

    def develop(self, genome: Retouched, spec: ImageSpec) -> Array:
        return painted(genome.shapes, spec, genome.canvas)

    def vary(
        self, key: Array, parents: Retouched, parent_fitness: Array, spec: ImageSpec
    ) -> Retouched:
        shapes = self._drawing.vary(key, parents.shapes, parent_fitness, spec)
        return Retouched(canvas=parents.canvas[0], shapes=shapes)

    def footprint(self, spec: ImageSpec) -> int:
        return self._drawing.footprint(spec)

    @property
    def _drawing(self) -> Drawing:
        return Drawing(operations=self.operations)
