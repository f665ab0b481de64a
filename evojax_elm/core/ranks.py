"""Ranks in which equal fitness always gets equal weight."""

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.lanes import on_cpu

# Comparing all pairs is one kernel, and beats sorting up to here.
_MOST_COMPARISONS, _MOST_ON_ACCELERATORS = 2**13, 2**26


def places(fitness: Array, among: Array | None = None) -> tuple[Array, Array]:
    """The range `[first, end)` that each fitness shares with its equals. The fittest is at 0."""
    among = fitness if among is None else among
    if len(fitness) * len(among) <= (_MOST_COMPARISONS if on_cpu() else _MOST_ON_ACCELERATORS):
        rivals = among[:, None]
        return (rivals > fitness).sum(0, jnp.int32), (rivals >= fitness).sum(0, jnp.int32)
    costs, own = jax.lax.sort(_ordinal(-among), is_stable=False), _ordinal(-fitness)
    method = "scan" if on_cpu() else "scan_unrolled"
    first, end = jnp.searchsorted(costs, jnp.stack([own, own + 1]), method=method)
    return first, end


def _ordinal(x: Array) -> Array:
    """Integers in the same order, which XLA sorts several times faster."""
    bits = jax.lax.bitcast_convert_type(jnp.abs(x), f"int{8 * x.dtype.itemsize}")
    return jnp.where(x < 0, -bits, jnp.where(x == 0, 0, bits))


def centred_ranks(fitness: Array) -> Array:
    """From 0.5 for the fittest down to −0.5, with a sum of 0."""
    first, end = places(fitness)
    return (len(fitness) - first - end) / (2 * max(len(fitness) - 1, 1))


def running_totals(weights: Array) -> Array:
    """Weights by place, in the form that `mean_weight` takes."""
    return jnp.append(0, jnp.cumsum(weights))


def mean_weight(totals: Array, first: Array, end: Array) -> Array:
    """The mean of the weights of the places from `first` up to `end`."""
    return (totals[end] - totals[first]) / jnp.maximum(end - first, 1)
