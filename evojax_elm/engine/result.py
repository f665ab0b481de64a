"""What `evolve` and `run` return."""

from typing import Any, Literal

import jax
from jax import Array

from evojax_elm.core.algorithm import Algorithm
from evojax_elm.core.spec import Spec
from evojax_elm.core.struct import Struct, static
from evojax_elm.core.task import Task
from evojax_elm.engine.scoring import phenotype_of
from evojax_elm.engine.state import Scored, State

Stop = Literal[
    "target",
    "generations",
    "evaluations",
    "seconds",
    "calls",
    "tokens",
    "chooser",
    "callback",
    "interrupt",
    "unfinished",
]


class Best(Struct):
    """The best individual. `fitness` is its score: on a noisy task, the mean of fresh episodes.

    It is −∞ if no individual was ever valid. `phenotype` has `task_state` applied, such as the
    observation statistics that it was scored with.
    """

    fitness: Array
    genome: Any
    phenotype: Any
    task_state: Any

    @classmethod
    def of(cls, best: Scored, phenotype: Any) -> Best:
        return cls(
            fitness=best.score, genome=best.genome, phenotype=phenotype, task_state=best.task_state
        )


class Result(Struct):
    """The outcome of one call; with a directory, of all the calls that wrote to it.

    Attributes:
        history: Arrays with one entry for each generation.
        state: Pass it as `state=` to carry on.
        generations, evaluations: How many were made. Tests of contenders are not counted.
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


class Checkpoint(Struct):
    """All that a run needs to go on, and `load` to give its result so far.

    Attributes:
        best: As the run would report it if it ended here.
        seconds: Over all the calls that led here.
        adapter: The name of the class whose `adapt` the task uses, if that is the library's.
    """

    state: State
    best: Scored
    history: dict[str, Any]
    spec: Spec
    adapter: str = static()
    generations: int = static()
    evaluations: int = static()
    seconds: float = static()
    best_is_current: bool = static()
    stop: Stop = static()

    def result(self, best: Best) -> Result:
        return Result(
            best=best,
            history=self.history,
            state=self.state,
            generations=self.generations,
            evaluations=self.evaluations,
            stop=self.stop,
        )


@jax.jit
def expressed(algorithm: Algorithm, task: Task, state: State, best: Scored) -> Best:
    return Best.of(best, phenotype_of(algorithm, task, state, best))
