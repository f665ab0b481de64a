"""Conformance of a task."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.conformance.properties import (
    ConformanceError,
    check_finite,
    check_function,
    check_same_structure,
)
from evojax_elm.core.evaluation import Evaluation
from evojax_elm.core.settings import checked
from evojax_elm.core.spec import NetworkSpec, Spec
from evojax_elm.core.task import Task
from evojax_elm.encodings.defaults import default_encoding
from evojax_elm.encodings.graph import Graph

_KEYS_COMPARED = 8


def check_task(task: Task, phenotype: Any = None) -> None:
    """Raise `ConformanceError` unless the task keeps to the protocol.

    `evaluate` and `score` must be pure, give one result for one key, use no key twice, and work
    under `jit` and `vmap`. They must give one `Evaluation`, with the descriptor that the spec
    promises. A task whose score depends on the key must say that it is noisy. Its carried state
    must keep its structure, and stay finite when individuals are invalid.

    Args:
        phenotype: What to evaluate; by default a random one.
    """
    task = checked("task", Task, task)
    sample_key, shared_key, key = jax.random.split(jax.random.key(0), 3)
    phenotype = _sample(sample_key, task.spec) if phenotype is None else phenotype
    state = task.initial_state()

    def evaluate(key: Array, task: Task, state: Any, phenotype: Any) -> Evaluation:
        shared_key, own_key = jax.random.split(key)
        return task.bind(state).share(shared_key).evaluate(own_key, task.adapt(state, phenotype))

    def score(key: Array, task: Task, state: Any, phenotype: Any) -> Evaluation:
        return task.bind(state).score(key, task.adapt(state, phenotype))

    for method in (evaluate, score) if task.proxy else (evaluate,):
        name = f"{task.label}.{method.__name__}"
        evaluation = check_function(name, method, key, task, state, phenotype)
        if not isinstance(evaluation, Evaluation) or evaluation.fitness.shape != ():
            raise ConformanceError(f"{name} must return an Evaluation with one number as fitness")
        if method is evaluate:
            _check_descriptor(name, evaluation, task.spec)

    def for_many_keys(method: Any) -> Evaluation:
        keys = jax.random.split(shared_key, _KEYS_COMPARED)
        return jax.jit(jax.vmap(method, (0, None, None, None)))(keys, task, state, phenotype)

    population = for_many_keys(evaluate)
    scores = (for_many_keys(score) if task.proxy else population).fitness
    if not task.noisy and not np.allclose(scores, scores[0]):
        raise ConformanceError(
            f"{task.label}'s fitness depends on the key, so a lucky draw could pass for the best; "
            "set noisy = True, or give a `score` that does not depend on the key"
        )

    usual = task.next_state(state, population)
    check_same_structure(f"{task.label}.next_state", state, usual)
    invalid = population.replace(fitness=jnp.full(_KEYS_COMPARED, jnp.nan))
    check_finite(
        "after invalid fitness, the state", task.next_state(state, invalid), (usual, state)
    )


def _check_descriptor(name: str, evaluation: Evaluation, spec: Spec) -> None:
    bounds = spec.descriptor_bounds
    promised = None if bounds is None else np.atleast_1d(bounds[0]).shape
    given = None if evaluation.descriptor is None else evaluation.descriptor.shape
    if given != promised:
        raise ConformanceError(
            f"{name} gives a descriptor of shape {given}, but descriptor_bounds have {promised}"
        )


@jax.jit
def _sample(key: Array, spec: Spec) -> Any:
    encoding = Graph() if isinstance(spec, NetworkSpec) else default_encoding(spec, "phenotype=")
    return encoding.develop(encoding.sample(key, spec), spec)
