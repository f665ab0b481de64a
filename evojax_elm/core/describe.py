"""Genomes as plain data, ready for JSON; and the functions that such data may name."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from evojax_elm.core.random import without_key_type

NAMEABLE: list[Callable[..., Any]] = []


def nameable[Function: Callable[..., Any]](function: Function) -> Function:
    """Marks a function of arrays alone, which a run directory may name without being trusted."""
    NAMEABLE.append(function)
    return function


@functools.singledispatch
def describe(value: Any) -> Any:
    """Dataclasses become tables with a `type`. A genome can register a form of its own."""
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if dataclasses.is_dataclass(value):
        fields = {
            each.name: describe(getattr(value, each.name))
            for each in dataclasses.fields(value)
            if not each.name.startswith("_")
        }
        return {"type": type(value).__name__, **fields}
    if isinstance(value, dict):
        return {str(name): describe(part) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return [describe(part) for part in value]
    if isinstance(value, jax.Array | np.ndarray | np.generic):
        return plain_numbers(without_key_type(value))
    named = getattr(value, "func", value)
    named = named if hasattr(named, "__qualname__") else type(named)
    return f"{named.__module__}:{named.__qualname__}"


def plain_numbers(array: Any) -> Any:
    """Nested lists, with the shortest decimals that read back exactly: 0.1, not 0.10000000149."""
    array = np.asarray(array)
    return (array.astype(str).astype(float) if array.dtype == np.float32 else array).tolist()
