"""What a task says about an individual."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.struct import Struct
from evojax_elm.core.trees import is_traced


class Evaluation(Struct):
    """The outcome for one individual, or for a population along a leading axis.

    This constructor is the one place where a fitness or descriptor that is not finite becomes
    `valid=False`. An invalid individual has fitness −∞, so it ranks last, and a zero descriptor.

    Attributes:
        fitness: Higher is better.
        descriptor: A vector that describes behaviour, if the task has one.
        valid: Whether the outcome counts.
        steps: Environment steps taken.
        extras: Any further pytree, for the algorithm or for the task's own state.
    """

    fitness: Any
    descriptor: Any = None
    valid: Any = True
    steps: Any = 0
    extras: Any = None

    def __post_init__(self) -> None:
        given = self.fitness, self.descriptor, self.valid, self.steps
        fitness, descriptor, valid, steps = _normalised(*map(_one_array, given))
        self._set(fitness=fitness, descriptor=descriptor, valid=valid, steps=steps)


def _one_array(value: Any) -> Any:
    if value is None or isinstance(value, jax.Array | np.ndarray | bool):
        return value
    try:
        return jnp.asarray(value) if is_traced(value) else np.asarray(value, float)
    except TypeError, ValueError:
        raise ConfigurationError(f"an evaluation holds {value!r:.60}; give numbers") from None


# Compiled, since ask and tell by hand would otherwise dispatch a dozen operations.
@functools.partial(jax.jit, inline=True)
def _normalised(fitness: Any, descriptor: Any, valid: Any, steps: Any) -> tuple[Any, ...]:
    if fitness is None or jnp.iscomplexobj(fitness):
        raise ConfigurationError("the fitness is None or complex; give a real number")
    fitness = jnp.asarray(fitness, float)
    valid = jnp.asarray(valid, bool) & jnp.isfinite(fitness)
    if descriptor is not None:
        descriptor = jnp.asarray(descriptor, float)
        if descriptor.shape == fitness.shape:
            descriptor = descriptor[..., None]
        if descriptor.shape[:-1] != fitness.shape:
            raise ConfigurationError(
                f"the descriptor has shape {descriptor.shape} and the fitness {fitness.shape}; "
                "give one descriptor vector for each fitness"
            )
        valid &= jnp.isfinite(descriptor).all(-1)
        descriptor = jnp.where(valid[..., None], descriptor, 0)
    steps = jnp.broadcast_to(jnp.asarray(steps, jnp.int32), valid.shape)
    return jnp.where(valid, fitness, -jnp.inf), descriptor, valid, steps


def population_evaluation(evaluation: Any, size: int) -> Evaluation:
    """What `tell` was given, an `Evaluation` or bare fitness, checked against the population."""
    if not isinstance(evaluation, Evaluation):
        evaluation = Evaluation(fitness=evaluation)
    if evaluation.fitness.shape != (size,):
        raise ConfigurationError(
            f"the fitness has shape {evaluation.fitness.shape}; "
            f"give one number for each candidate, shape ({size},)"
        )
    return evaluation


def storable(fitness: Array | float) -> Array:
    """Fitness as a state keeps it: the lowest finite number stands for −∞."""
    return jnp.maximum(jnp.asarray(fitness, float), jnp.finfo(jnp.result_type(float)).min)


def mean_fitness(fitness: Array) -> Array:
    """The mean over the last axis. Rounding never takes equal values below a target they reach."""
    return jnp.clip(fitness.mean(-1), fitness.min(-1), fitness.max(-1))
