"""Other libraries behind the `Search` interface. Importing one fails if it is not installed."""

import pkgutil
from typing import Any


def load(name: str) -> Any:
    """`module:attribute` from this package, or None if that peer is not installed."""
    try:
        return pkgutil.resolve_name(f"{__name__}.{name}")
    except ImportError:
        return None
