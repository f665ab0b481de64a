"""The library's errors, and help in wording them."""

import difflib
from collections.abc import Iterable
from typing import Any

import jax

NOT_TRACEABLE = jax.errors.JAXTypeError, jax.errors.JAXIndexError
"""What plain Python raises when JAX tries to compile it."""


class ConfigurationError(ValueError):
    """A setting, shape or pairing is wrong. The message gives the cause and the remedy."""


class UnloadedCodeError(ConfigurationError):
    """Something read from a run directory needs code that was not imported."""


class WorkerError(RuntimeError):
    """A host task failed as a whole. The message holds the worker's own error."""


class ModelError(WorkerError):
    """A language model or a chooser failed. The run is saved, and `result` is its result so far."""

    result: Any = None


def suggest(name: str, known: Iterable[str]) -> str:
    """The remedy for a name that is not known: its nearest match, or else all the choices."""
    choices = {choice.lower(): choice for choice in known}
    if close := difflib.get_close_matches(name.lower(), choices, n=1):
        return f"did you mean {choices[close[0]]!r}?"
    return f"choose from {', '.join(choices.values())}"
