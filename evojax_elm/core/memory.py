"""Refusing what cannot fit, before it is tried."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
import psutil

from evojax_elm.core.errors import ConfigurationError

# Hashes of the programs and shapes that were found to fit. They keep nothing of the user's alive.
_FITTING: set[int] = set()


def check_fits(what: str, needed: int, remedy: str, on_host: bool = False) -> None:
    """`needed` is in bytes, on the default device unless `on_host`."""
    if needed > (available := _capacity(on_host)):
        raise ConfigurationError(
            f"{what} needs about {needed / 1e9:,.1f} GB, and the device has "
            f"{available / 1e9:,.1f} GB; {remedy}"
        )


def check_program(program: Any, arguments: Sequence[Any], remedy: str, at_once: int = 1) -> None:
    """Refuse a jitted `program` if the compiler finds so many calls of it too large."""
    leaves, structure = jax.tree.flatten(arguments)
    parts = (x.shape if isinstance(x, jax.Array | np.ndarray | np.generic) else x for x in leaves)
    if (shapes := hash((program, structure, *parts))) in _FITTING:
        return  # Asking takes longer than many a generation.
    if used := program.lower(*arguments).compile().memory_analysis():
        ends = used.argument_size_in_bytes + used.output_size_in_bytes - used.alias_size_in_bytes
        check_fits("this", ends + at_once * used.temp_size_in_bytes, remedy)
    _FITTING.add(shapes)


@functools.cache
def _capacity(on_host: bool) -> int:
    statistics = {} if on_host else jax.local_devices()[0].memory_stats() or {}
    return statistics.get("bytes_limit", psutil.virtual_memory().total)
