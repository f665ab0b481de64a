"""How much fits."""

import jax
import psutil


def device_memory() -> int:
    """The bytes of the default device."""
    return (jax.local_devices()[0].memory_stats() or {}).get(
        "bytes_limit", psutil.virtual_memory().total
    )


def gigabytes(size: int) -> str:
    return f"{size / 1e9:,.1f} GB"
