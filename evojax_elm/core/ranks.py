"""Ranks in which equal fitness always gets equal weight."""

import jax.numpy as jnp
from jax import Array

# Comparing all pairs vectorises, and beats sorting up to here.
_MOST_COMPARISONS = 2**21


def places(fitness: Array, among: Array | None = None) -> tuple[Array, Array]:
    """The range `[first, end)` that each fitness shares with its equals. The fittest is at 0."""
    among = fitness if among is None else among
    if len(fitness) * len(among) <= _MOST_COMPARISONS:
        rivals = among[:, None]
        return (rivals > fitness).sum(0, jnp.int32), (rivals >= fitness).sum(0, jnp.int32)
    costs = jnp.sort(-among)
    return jnp.searchsorted(costs, -fitness, "left"), jnp.searchsorted(costs, -fitness, "right")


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
