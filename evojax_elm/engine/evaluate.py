"""Evaluating many individuals."""

from collections.abc import Callable
from typing import Any

import jax
from jax import Array

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.evaluation import Evaluation
from evojax_elm.core.lanes import map_in_batches, on_cpu

# A batch of this size keeps its networks in a CPU's cache for a whole rollout.
CPU_BATCH_SIZE = 256


def evaluate_all(
    evaluate: Callable[[Array, Any], Evaluation],
    develop: Callable[[Any], Any],
    keys: Array,
    individuals: Any,
    batch_size: int | None,
) -> Evaluation:
    """Develop and evaluate individuals along a leading axis, at most `batch_size` at a time."""

    def one(pair: tuple[Array, Any]) -> Evaluation:
        key, individual = pair
        return _checked(evaluate(key, develop(individual)))

    default = CPU_BATCH_SIZE if on_cpu() else len(keys)
    return map_in_batches(jax.vmap(one), (keys, individuals), batch_size or default)


def _checked(evaluation: Evaluation) -> Evaluation:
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
