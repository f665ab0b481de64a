"""The task protocol."""

import abc
import dataclasses
from typing import Annotated, Any, ClassVar, Self

import pydantic
from jax import Array

from evojax_elm.core.evaluation import Evaluation
from evojax_elm.core.settings import Settings, Size
from evojax_elm.core.spec import Spec
from evojax_elm.core.struct import static


class Scoring(Settings):
    """How the drivers test contenders when training fitness is noisy, or only a proxy.

    Attributes:
        contenders: How many of a generation's top candidates are tested.
        repeats: Fresh episodes for each contender on a noisy task. The winner's score then comes
            from as many further episodes as all of them had together.
        every: Generations between tests. By default 10; or, for a small population, the multiple
            of that with which tests take at most half as many episodes as training.
    """

    incidental: ClassVar[tuple[str, ...]] = ("every",)

    contenders: Size = static(8)
    repeats: Annotated[Size, pydantic.Field(le=10**6)] = static(16)
    every: Size | None = static(None)


class Task(Settings, abc.ABC):
    """A problem. A subclass needs `spec` and `evaluate`; all else is optional.

    Each generation a driver calls `task.bind(state).share(key).evaluate(own_key, phenotype)` for
    every individual, with a phenotype that has been through `adapt`, and then `next_state`.
    """

    scoring: Scoring = dataclasses.field(default_factory=Scoring)

    @property
    @abc.abstractmethod
    def spec(self) -> Spec:
        """What the task takes."""

    @abc.abstractmethod
    def evaluate(self, key: Array, phenotype: Any) -> Evaluation:
        """Evaluate one individual. The key is that individual's own."""

    @property
    def label(self) -> str:
        """What messages call the task."""
        return type(self).__name__

    @property
    def target(self) -> float | None:
        """The score that means solved, if there is one."""
        return None

    @property
    def noisy(self) -> bool:
        """Whether `score` depends on its key. If so, `best` rests on fresh episodes."""
        return False

    @property
    def footprint(self) -> int:
        """How many numbers one evaluation works on, if so many that they limit a batch."""
        return 0

    @property
    def on_host(self) -> bool:
        """Whether `run` must evaluate it on a pool; see `HostTask`."""
        return False

    @property
    def proxy(self) -> bool:
        """Whether training fitness only stands in for `score`, as on a minibatch."""
        return type(self).score is not Task.score

    def in_lanes(self, batch_size: int) -> bool:
        """Whether a CPU vectorises across the individuals of such a batch, and not within one."""
        return False

    def score(self, key: Array, phenotype: Any) -> Evaluation:
        """Test a contender. `best` and the target rest on this; `share` is not applied."""
        return self.evaluate(key, phenotype)

    def share(self, key: Array) -> Self:
        """The task with the randomness drawn that a whole generation shares."""
        return self

    def initial_state(self) -> Any:
        """A pytree that the driver carries between generations, such as observation statistics."""
        return None

    def bind(self, state: Any) -> Self:
        """The task with its carried state applied."""
        return self

    def adapt(self, state: Any, phenotype: Any) -> Any:
        """The phenotype with what it needs of the carried state, as `best.phenotype` has it too."""
        return phenotype

    def next_state(self, state: Any, evaluation: Evaluation) -> Any:
        """The carried state after a generation, from the evaluations of the whole population."""
        return state
