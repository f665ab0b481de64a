"""Evolution that a person steers."""

import contextlib
import dataclasses
import math
from collections.abc import Callable
from typing import Any, ClassVar, Self

from evojax_elm.core.attendant import Attendant, Duty, HostAlgorithm
from evojax_elm.core.errors import ConfigurationError
from evojax_elm.interactive.breeding import Breeding
from evojax_elm.interactive.page import Page
from evojax_elm.interactive.session import Session

_MOST_SHOWN = 36


class Interactive(Breeding, HostAlgorithm):
    """A chooser picks among a few candidates. The picked breed, and teach a critic.

    Between picks, the critic's adjustment of the task's fitness selects. `best` is the last pick.

    Attributes:
        chooser: A `Page` in the browser, or a function from a `Shown` to the indices that it likes.
        generations_between: The critic's. With 0 there is no critic, and every child is shown.
        encoding: By default the task's usual one; for networks, CPPNs of up to 21 hidden nodes.
    """

    incidental: ClassVar[tuple[str, ...]] = ("chooser",)

    chooser: Page | Callable[..., Any] = dataclasses.field(default_factory=Page)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 2 <= self.shown <= min(self.population_size, _MOST_SHOWN):
            raise ConfigurationError(
                f"shown is {self.shown}; make it 2 to {_MOST_SHOWN}, and at most population_size"
            )

    def attendant(self, duty: Duty) -> Attendant:
        task = duty.task
        if task.noisy or task.proxy or task.initial_state() is not None:
            raise ConfigurationError(
                f"a person must see what is scored, and {task.label} changes between "
                "evaluations; give it fixed episodes or data"
            )
        if duty.tokens < math.inf:
            raise ConfigurationError("a person uses no tokens; limit the picks with calls")
        if isinstance(self.chooser, Page):
            return Session(self.for_device(), self.chooser.opened(task, duty.stopping), duty)
        return Session(self.for_device(), contextlib.nullcontext(self.chooser), duty)

    def for_device(self) -> Self:
        return self._with(chooser=None)
