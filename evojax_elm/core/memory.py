"""Refusing what cannot fit, before it is tried."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import psutil

from evojax_elm.core.errors import ConfigurationError

# Hashes of the programs and shapes that were found to fit. They keep nothing of the user's alive.
_FITTING: set[int] = set()


def check_fits(what: str, needed: int, remedy: str, on_host: bool = False) -> None:
    """`needed` is in bytes, on the default device unless `on_host`."""
    statistics = {} if on_host else jax.local_devices()[0].memory_stats() or {}
    available = statistics.get("bytes_limit", psutil.virtual_memory().total)
    if needed > available:
        raise ConfigurationError(
            f"{what} needs about {needed / 1e9:,.1f} GB, and the device has "
            f"{available / 1e9:,.1f} GB; {remedy}"
        )


def if_it_fits(program: Any, remedy: str) -> Callable[..., Any]:
    """A jitted `program` that is refused, and not started, if the compiler finds it too large."""

    def call(*arguments: Any) -> Any:
        leaves, structure = jax.tree.flatten(arguments)
        parts = (x.shape if isinstance(x, jax.Array | np.ndarray) else x for x in leaves)
        shapes = hash((program, structure, *parts))
        if shapes not in _FITTING:
            check_fits("this", memory_of(program.lower(*arguments).compile()), remedy)
            _FITTING.add(shapes)
        return program(*arguments)

    return call


def memory_of(compiled: jax.stages.Compiled, at_once: int = 1) -> int:
    """In bytes, for so many calls at once; 0 where the compiler does not say."""
    if (used := compiled.memory_analysis()) is None:
        return 0
    ends = used.argument_size_in_bytes + used.output_size_in_bytes - used.alias_size_in_bytes
    return ends + at_once * used.temp_size_in_bytes
