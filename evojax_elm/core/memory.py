"""Refusing what cannot fit, before it is tried."""

import jax
import psutil

from evojax_elm.core.errors import ConfigurationError


def check_fits(what: str, needed: int, remedy: str) -> None:
    """`needed` is in bytes, on the default device."""
    statistics = jax.local_devices()[0].memory_stats() or {}
    available = statistics.get("bytes_limit", psutil.virtual_memory().total)
    if needed > available:
        raise ConfigurationError(
            f"{what} needs about {needed / 1e9:,.1f} GB, and the device has "
            f"{available / 1e9:,.1f} GB; {remedy}"
        )
