"""What a language model is asked, and how it answers."""

import abc
from collections.abc import Callable
from typing import NamedTuple

from evojax_elm.core.settings import Count, Positive, Probability, Settings, Size
from evojax_elm.core.struct import static


class Request(NamedTuple):
    handle: int  # Of the program that it will become.
    parent: int
    parent_text: str
    prompt: str
    seed: int


class Reply(NamedTuple):
    text: str
    tokens: int | None = None  # Of the prompt and the reply, if the model says.
    is_cut: bool = False  # It ended at `max_tokens`.


class Silence(NamedTuple):
    cause: str


Deliver = Callable[[Request, Reply | Silence], None]
Answer = Callable[[list[Request], Deliver, Callable[[], bool]], None]
"""Delivers each answer as it comes, in any order. Once the last argument says to stop, it starts
no more. It raises `ModelError` where trying again cannot help."""


class Model(Settings, abc.ABC):
    """A language model, and how it is prompted.

    Attributes:
        weight: Its share of the calls, among several models.
        edits: The share of its prompts that ask for edits rather than a whole program.
        inspirations: How many other elites its prompts show.
        max_tokens: Of one reply.
    """

    weight: Positive = static(1.0)
    edits: Probability = static(0.5)
    inspirations: Count = static(2)
    max_tokens: Size = static(4096)

    @property
    @abc.abstractmethod
    def label(self) -> str:
        """What the record calls it."""

    @abc.abstractmethod
    def connect(self) -> Answer:
        """For one run. What takes long waits for the first request."""
