"""Operations on whole pytrees of arrays."""

import itertools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array


def materialise[Tree](tree: Tree) -> Tree:
    """Have XLA compute these arrays once. It would otherwise fuse a copy into every consumer."""
    return jax.lax.optimization_barrier(tree)


def take[Tree](tree: Tree, index: Any) -> Tree:
    """Index the leading axis of every leaf."""
    return jax.tree.map(lambda leaf: leaf[index], tree)


def select[Tree](condition: Array, chosen: Tree, other: Tree) -> Tree:
    """`where` on every leaf, with `condition` running along the leading axes."""

    def where(first: Array, second: Array) -> Array:
        trailing = max(jnp.ndim(first), jnp.ndim(second)) - jnp.ndim(condition)
        return jnp.where(
            jnp.reshape(condition, jnp.shape(condition) + (1,) * trailing), first, second
        )

    return jax.tree.map(where, chosen, other)


def concatenate[Tree](*trees: Tree) -> Tree:
    return jax.tree.map(lambda *leaves: jnp.concatenate(leaves), *trees)


def leading_size(tree: Any) -> int:
    return len(jax.tree.leaves(tree)[0])


def total_size(tree: Any) -> int:
    """How many numbers a tree holds."""
    return sum(leaf.size for leaf in jax.tree.leaves(tree))


def total_bytes(tree: Any) -> int:
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))


def is_traced(tree: Any) -> bool:
    """Whether any leaf has no value yet, as under `jit` or `vmap`."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def cut(flat: Array, shapes: list[tuple[int, ...]]) -> list[Array]:
    """Consecutive pieces of the last axis, in these shapes."""
    ends = list(itertools.accumulate(map(math.prod, shapes), initial=0))
    return [
        flat[..., start:end].reshape((*flat.shape[:-1], *shape))
        for (start, end), shape in zip(itertools.pairwise(ends), shapes, strict=True)
    ]


def cast_like[Tree](tree: Tree, like: Any) -> Tree:
    """Give every leaf the dtype of its counterpart, as a loop's carry must keep."""
    return jax.tree.map(lambda leaf, old: jnp.asarray(leaf, jnp.result_type(old)), tree, like)


def strongly_typed[Tree](tree: Tree) -> Tree:
    """Give Python numbers a fixed dtype: a weakly typed leaf would compile a second time."""

    def strengthen(leaf: Any) -> Any:
        if isinstance(leaf, jax.Array):
            return leaf.astype(leaf.dtype) if leaf.weak_type else leaf
        return np.asarray(leaf, jnp.result_type(leaf))

    return jax.tree.map(strengthen, tree)


def pad_like[Tree](batch: Tree, like: Any) -> Tree:
    """Append zeros to all axes but the first, until they are as long as their counterparts'."""

    def padded(leaf: Array, other: Array) -> Array:
        extra = [(0, new - old) for old, new in zip(leaf.shape, other.shape, strict=True)]
        return jnp.pad(leaf, [(0, 0), *extra[1:]])

    return jax.tree.map(padded, batch, like)


def pad_to(array: Any, shape: tuple[int, ...]) -> Array:
    """Append zeros until the trailing axes have `shape`. Runs on the host, and compiles nothing."""
    full = array.shape[: array.ndim - len(shape)] + shape
    if full == array.shape:
        return array
    padded = np.zeros(full, array.dtype)
    padded[tuple(map(slice, array.shape))] = array
    return jax.device_put(padded)
