"""Between a state, which is any pytree of floats, and the flat vector that the sampler moves."""

import dataclasses
import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.settings import Size, checked
from evojax_elm.core.trees import cut


@dataclasses.dataclass(frozen=True)
class Layout:
    structure: Any
    shapes: tuple[tuple[int, ...], ...]

    @classmethod
    def of(cls, shape: Any) -> Layout:
        """From a length, a shape, or a pytree of them such as `{"atoms": (9, 3), "mass": ()}`."""
        if isinstance(shape, Layout):
            return shape
        leaves, structure = jax.tree.flatten(shape, is_leaf=_is_shape)
        if not leaves:
            raise ConfigurationError(f"shape is {shape!r}; give one sample's shape, such as (8, 8)")
        shapes = (checked("shape", tuple[Size, ...] | Size, leaf) for leaf in leaves)
        return cls(structure, tuple(x if isinstance(x, tuple) else (x,) for x in shapes))

    def __repr__(self) -> str:
        return repr(jax.tree.unflatten(self.structure, self.shapes))

    @property
    def dims(self) -> int:
        return sum(map(math.prod, self.shapes))

    def tree(self, flat: Array) -> Any:
        """Leading axes stay as they are."""
        return jax.tree.unflatten(self.structure, cut(flat, list(self.shapes)))

    def flat(self, tree: Any, name: str) -> Array:
        """[..., dims], from states with any leading axes. `name` is for the error."""
        leaves = self._leaves(tree, name)
        batch = leaves[0].shape[: max(leaves[0].ndim - len(self.shapes[0]), 0)]
        if any(x.shape != batch + shape for x, shape in zip(leaves, self.shapes, strict=True)):
            raise self._mismatch(tree, name)
        return jnp.concatenate([leaf.reshape(*batch, -1) for leaf in leaves], -1)

    def flat_output(self, tree: Any, name: str) -> Array:
        """[dims], from what a function returned for one state. Axes of length 1 do not matter."""
        leaves = self._leaves(tree, name)
        for leaf, shape in zip(leaves, self.shapes, strict=True):
            if leaf.squeeze().shape != tuple(side for side in shape if side != 1):
                raise self._mismatch(tree, name)
        return jnp.concatenate([leaf.ravel() for leaf in leaves])

    def _leaves(self, tree: Any, name: str) -> list[Array]:
        try:
            return [jnp.asarray(leaf, float) for leaf in self.structure.flatten_up_to(tree)]
        except TypeError, ValueError:
            raise self._mismatch(tree, name) from None

    def _mismatch(self, tree: Any, name: str) -> ConfigurationError:
        found = jax.tree.map(lambda leaf: getattr(leaf, "shape", ()), tree)
        return ConfigurationError(
            f"{name} has shape {found}, but the model's states have {self}; give it that shape"
        )


def _is_shape(part: Any) -> bool:
    return type(part) in (tuple, list) and jax.tree_util.all_leaves(part)
