"""Settings and genomes as plain data, ready for JSON."""

import dataclasses
import functools
from typing import Any

import jax
import numpy as np

from evojax_elm.core.random import without_key_type

_LARGEST_ARRAY_SHOWN = 64


@functools.singledispatch
def describe(value: Any, *, whole_arrays: bool = False) -> Any:
    """Dataclasses become tables with a `type`, and functions their `module:name`.

    Large arrays, such as data sets, are given by shape only, unless `whole_arrays`. A genome can
    register a form of its own.
    """

    def inner(part: Any) -> Any:
        return describe(part, whole_arrays=whole_arrays)

    if value is None or isinstance(value, bool | int | float | str):
        return value
    if dataclasses.is_dataclass(value):
        fields = {
            each.name: inner(getattr(value, each.name))
            for each in dataclasses.fields(value)
            if not each.name.startswith("_")
        }
        return {"type": type(value).__name__, **fields}
    if isinstance(value, dict):
        return {str(name): inner(part) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return [inner(part) for part in value]
    if isinstance(value, jax.Array | np.ndarray | np.generic):
        value = without_key_type(value)
        if value.size > _LARGEST_ARRAY_SHOWN and not whole_arrays:
            return f"{value.dtype}{list(value.shape)}"
        return plain_numbers(value)
    named = getattr(value, "func", value)
    named = named if hasattr(named, "__qualname__") else type(named)
    return f"{named.__module__}:{named.__qualname__}"


def plain_numbers(array: Any) -> Any:
    """Nested lists, with the shortest decimals that read back exactly: 0.1, not 0.10000000149."""
    array = np.asarray(array)
    return (array.astype(str).astype(float) if array.dtype == np.float32 else array).tolist()
