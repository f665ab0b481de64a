"""The library's own classes and functions, which are all that a directory may name untrusted."""

import dataclasses
import functools
import sys
from typing import Any

from evojax_elm.core.describe import NAMEABLE

_PACKAGE = __name__.partition(".")[0]


def library_name(value: Any) -> str | None:
    """Such as "es.OpenES". It leaves the file out, so that files can be moved."""
    if not (callable(value) and hasattr(value, "__name__")):
        return None
    name = _name(value)
    return name if library().get(name) is value else None


@functools.cache
def library() -> dict[str, Any]:
    members = [
        member
        for name, module in list(sys.modules.items())
        if name.startswith(f"{_PACKAGE}.") and not name.startswith(f"{_PACKAGE}.cli")
        for member in vars(module).values()
        if isinstance(member, type) and member.__module__ == name
    ]
    data = [each for each in members if dataclasses.is_dataclass(each) or issubclass(each, tuple)]
    return {_name(member): member for member in (*data, *NAMEABLE)}


def _name(member: Any) -> str:
    package = [*str(getattr(member, "__module__", "")).split("."), ""][1]
    return f"{package}.{member.__name__}"
