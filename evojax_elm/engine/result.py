"""What `evolve` and `run` return."""

import functools
from typing import Any, Literal

import jax
from jax import Array

from evojax_elm.core.algorithm import Algorithm
from evojax_elm.core.struct import Struct, static
from evojax_elm.core.task import Task
from evojax_elm.engine.scoring import needs_test, tested_best
from evojax_elm.engine.state import State
from evojax_elm.engine.step import Keys

Stop = Literal["target", "generations", "evaluations", "seconds", "callback", "interrupt"]


class Best(Struct):
    """The best individual. `fitness` is its score: on a noisy task, the mean of fresh episodes.

    It is −∞ if no individual was ever valid.
    """

    fitness: Array
    genome: Any
    phenotype: Any


class Result(Struct):
    """The outcome of one call.

    Attributes:
        history: Arrays with one entry for each generation of this call.
        state: Pass it as `state=` to carry on.
        generations, evaluations: How many this call made. Tests of contenders are not counted.
        stop: Why the call ended.
    """

    best: Best
    history: dict[str, Any]
    state: State
    generations: int = static()
    evaluations: int = static()
    stop: Stop = static()

    def __repr__(self) -> str:
        return (
            f"Result(best.fitness={self.best.fitness}, generations={self.generations}, "
            f"evaluations={self.evaluations}, stop={self.stop!r})"
        )


@functools.partial(jax.jit, static_argnames=("test", "batch_size"))
def conclude(
    algorithm: Algorithm, task: Task, key: Array, state: State, test: bool, batch_size: int | None
) -> Best:
    """The best individual, after a last test of the contenders if `test`.

    The state does not keep that test's outcome, so where a run pauses cannot change how it goes on.
    """
    best = state.best
    if test and needs_test(task):
        best = tested_best(
            algorithm, task, Keys.of(key, state.generation - 1).test, state, batch_size
        )
    phenotype = algorithm.phenotype(state.algorithm_state, best.genome)
    return Best(fitness=best.score, genome=best.genome, phenotype=phenotype)
