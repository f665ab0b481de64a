"""Evaluating many individuals."""

import functools
from collections.abc import Callable
from typing import Any

import jax
from jax import Array

from evojax_elm.core.batches import in_whole_vectors, map_in_batches
from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.evaluation import Evaluation
from evojax_elm.core.sharing import split_up


def evaluate_all(
    evaluate: Callable[[Array, Any], Evaluation],
    keys: Array,
    individuals: Any,
    batch_size: int,
    in_lanes: Callable[[int], bool],
) -> Evaluation:
    """Evaluate individuals along a leading axis, at most `batch_size` at a time on a device."""
    one = jax.vmap(lambda pair: checked_evaluation(evaluate(*pair)))
    if in_lanes(batch_size):
        one = functools.partial(in_whole_vectors, one, batch_size=batch_size)
    return split_up(lambda *part: map_in_batches(one, part, batch_size), keys, individuals)


def checked_evaluation(evaluation: Evaluation) -> Evaluation:
    if not isinstance(evaluation, Evaluation):
        raise ConfigurationError(
            "the task did not return an Evaluation; return evojax_elm.Evaluation(fitness=...)"
        )
    if evaluation.fitness.shape != ():
        raise ConfigurationError(
            f"the task gave one individual a fitness of shape {evaluation.fitness.shape}; "
            "return a single number, such as its sum or mean"
        )
    return evaluation
