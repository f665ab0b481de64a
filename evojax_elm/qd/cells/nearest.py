"""Exact nearest neighbours, without a table of all the distances."""

import functools
import operator

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.batches import batch_for
from evojax_elm.core.lanes import on_cpu
from evojax_elm.core.trees import materialise

_TILE, _UNROLLED_DIMS = 256, 32
_NONE = jnp.iinfo(jnp.int32).max


def squared_distance(first: Array, second: Array) -> Array:
    """Over the *first* axis, so that the others vectorise."""
    if len(first) > _UNROLLED_DIMS:
        return jnp.square(first - second).sum(0)
    return functools.reduce(
        operator.add, map(jnp.square, map(operator.sub, first, second, strict=True))
    )


def nearest_of(points: Array, shortlist: Array, queries: Array) -> tuple[Array, Array]:
    """The nearest of each query's own `shortlist` of points, and its squared distance.

    A negative entry stands for none.
    """
    gaps = squared_distance(points[shortlist.T].transpose(2, 0, 1), queries.T[:, None])
    return _least(jnp.where(shortlist.T >= 0, gaps, jnp.inf), shortlist.T)


def nearest(points: Array, count: Array | int, queries: Array) -> tuple[Array, Array]:
    """The nearest of the first `count` points, and its squared distance, a tile at a time."""
    size = min(_TILE if on_cpu() else batch_for(len(queries)), len(points))
    lanes = materialise(queries.T.ravel()).reshape(-1, 1, len(queries))

    def with_tile(tile: Array, best: tuple[Array, Array]) -> tuple[Array, Array]:
        start = jnp.minimum(tile * size, len(points) - size).astype(jnp.int32)
        index = start + jnp.arange(size, dtype=jnp.int32)[:, None]
        gaps = squared_distance(
            jax.lax.dynamic_slice_in_dim(points, start, size).T[..., None], lanes
        )
        found, gap = _least(jnp.where(index < count, gaps, jnp.inf), index)
        return jnp.where(gap < best[1], found, best[0]), jnp.minimum(gap, best[1])

    nobody = jnp.zeros(len(queries), jnp.int32), jnp.full(len(queries), jnp.inf, queries.dtype)
    tiles = -(-count // size) if size < len(points) else 1
    return jax.lax.fori_loop(0, tiles, with_tile, nobody)


def corrected(points: Array, queries: Array, found: Array, unsure: Array) -> Array:
    """`found`, with a full search for each query that is `unsure`."""

    def correct_one(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        found, unsure = carry
        query = unsure.argmax()
        right = jnp.square(points - queries[query]).sum(1).argmin().astype(jnp.int32)
        return found.at[query].set(right), unsure.at[query].set(False)

    return jax.lax.while_loop(lambda carry: carry[1].any(), correct_one, (found, unsure))[0]


def _least(gaps: Array, index: Array) -> tuple[Array, Array]:
    """Along axis 0. Two plain reductions vectorise, where `argmin` does not."""
    gaps = materialise(gaps)
    least = gaps.min(0)
    return jnp.where(gaps == least, index, _NONE).min(0), least
