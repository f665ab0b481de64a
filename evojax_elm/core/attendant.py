"""The protocol for algorithms that need the host between generations."""

import abc
import contextlib
import dataclasses
from collections.abc import Callable
from typing import Any, Literal, Protocol, Self

from jax import Array

from evojax_elm.core.algorithm import Algorithm
from evojax_elm.core.task import Task


class Journal(Protocol):
    """What the host was told, kept at once. It outlives a kill that the state does not."""

    def entries(self) -> list[dict[str, Any]]: ...

    def add(self, entry: dict[str, Any]) -> None: ...


@dataclasses.dataclass(frozen=True)
class Duty:
    """What `run` gives an attendant.

    Attributes:
        host_state: That of the state which the run goes on from, or None.
        calls, tokens: The limits, which count from the generation `since`.
        stopping: Whether the run has been asked to end.
    """

    task: Task
    host_state: Any
    journal: Journal
    calls: float
    tokens: float
    since: int
    stopping: Callable[[], bool]


class Exhausted(Exception):
    """An attendant cannot go on within a limit, or was told not to."""

    def __init__(self, limit: Literal["calls", "tokens", "chooser"]) -> None:
        self.limit = limit


class Attendant(contextlib.ExitStack):
    """The host's half of an algorithm, for one call of `run`."""

    @abc.abstractmethod
    def attend(self, key: Array, generation: int, state: Any) -> Any:
        """The algorithm's state, no longer waiting; or None, if the run is stopping."""

    @abc.abstractmethod
    def host_state(self, state: Any) -> Any:
        """What goes with this state and is no array. It must be hashable."""

    def keepsakes(self, state: Any) -> dict[str, Any]:
        """As an algorithm's. Any other name takes text."""
        return {}


class HostAlgorithm(Algorithm):
    """An algorithm whose state `waits` at times. Only `run` can drive it."""

    @abc.abstractmethod
    def attendant(self, duty: Duty) -> Attendant: ...

    def for_device(self) -> Self:
        """Without what only the attendant needs, so that changing that compiles nothing."""
        return self
