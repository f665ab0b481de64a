"""Between a search's flat points and an encoding's genomes."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.spec import Spec, VectorSpec
from evojax_elm.core.struct import Struct, static
from evojax_elm.core.trees import cut
from evojax_elm.es.box import Box

# Steps stay where their squares are still finite in float32, and where they are not zero.
_SMALLEST_SIGMA, _LARGEST_SIGMA = 1e-30, 1e15


class Space(Struct):
    spec: Spec
    box: Box | None
    structure: Any = static()
    leaves: tuple[jax.ShapeDtypeStruct, ...] = static()

    @classmethod
    def of(cls, spec: Spec, genome: Any) -> Space:
        leaves, structure = jax.tree.flatten(genome)
        box = None
        if isinstance(spec, VectorSpec) and spec.bounds is not None:
            box = Box.of(*(jnp.broadcast_to(side, spec.shape).ravel() for side in spec.bounds))
        shapes = tuple(jax.ShapeDtypeStruct(np.shape(x), jnp.result_type(x)) for x in leaves)
        return cls(spec=spec, box=box, structure=structure, leaves=shapes)

    @property
    def dims(self) -> int:
        return sum(leaf.size for leaf in self.leaves)

    def point(self, genome: Any) -> Array:
        flat = jnp.concatenate([jnp.asarray(x, float).ravel() for x in jax.tree.leaves(genome)])
        return flat if self.box is None else self.box.point(flat)

    def genome(self, point: Array) -> Any:
        flat = point if self.box is None else self.box.value(point)
        pieces = cut(flat, [leaf.shape for leaf in self.leaves])
        return self.structure.unflatten(
            piece.astype(leaf.dtype) for piece, leaf in zip(pieces, self.leaves, strict=True)
        )

    def mirrored(self, point: Array) -> Array:
        """One point for each genome, so that differences between points mean something."""
        return point if self.box is None else self.box.mirrored(point)

    def scale(self, start: Array) -> Array:
        """A step that explores: a quarter of the box, 1 for a vector, or the parameters' size."""
        if self.box is not None:
            return self.box.width / 4
        size = jnp.sqrt(jnp.mean(start**2))
        return jnp.where(isinstance(self.spec, VectorSpec) | (size == 0), 1, size)

    def limited(self, sigma: Array) -> Array:
        """Steps much longer than a box would only see its mirror images."""
        largest = jnp.asarray(_LARGEST_SIGMA)
        if self.box is not None:
            largest = jnp.where(self.box.closed, self.box.width / 3, largest)
        return jnp.clip(sigma, _SMALLEST_SIGMA, jnp.minimum(largest, _LARGEST_SIGMA))


def check_real(genome: Any, algorithm: str, remedy: str) -> None:
    leaves = jax.tree.leaves(genome)
    if not leaves or not all(jnp.issubdtype(leaf.dtype, jnp.floating) for leaf in leaves):
        raise ConfigurationError(
            f"{algorithm} searches real numbers, which these genomes are not; {remedy}"
        )
