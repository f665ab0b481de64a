"""What `evolve` and `run` return."""

from typing import Any, Literal

import jax
from jax import Array

from evojax_elm.core.algorithm import Algorithm
from evojax_elm.core.struct import Struct, static
from evojax_elm.core.task import Task
from evojax_elm.engine.scoring import phenotype_of
from evojax_elm.engine.state import Scored, State

Stop = Literal["target", "generations", "evaluations", "seconds", "callback", "interrupt"]


class Best(Struct):
    """The best individual. `fitness` is its score: on a noisy task, the mean of fresh episodes.

    It is −∞ if no individual was ever valid. `phenotype` has `task_state` applied, such as the
    observation statistics that it was scored with.
    """

    fitness: Array
    genome: Any
    phenotype: Any
    task_state: Any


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


@jax.jit
def expressed(algorithm: Algorithm, task: Task, state: State, best: Scored) -> Best:
    phenotype = phenotype_of(algorithm, task, state, best)
    return Best(
        fitness=best.score, genome=best.genome, phenotype=phenotype, task_state=best.task_state
    )
