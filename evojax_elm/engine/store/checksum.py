"""Telling whether the user's code is the same, in another process and without running it."""

import dataclasses
import dis
import functools
import hashlib
import inspect
import os
import sys
import sysconfig
import types
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

from evojax_elm.core.random import without_key_type

_PLAIN = (bool, int, float, complex, str, bytes, types.NoneType)
_ARRAYS = (jax.Array, np.ndarray, np.generic)
_WRAPPED = ("__wrapped__", "fun")
# Installed code is left out, so that an upgrade does not block a resume.
_INSTALLED = (
    *(sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib")),
    *(folder for folder in sys.path if folder.endswith(("site-packages", "dist-packages"))),
    f"{Path(__file__).parents[2]}{os.sep}",
    "<frozen",
)

# As with JAX's trace of a function, the first sight counts. A list of calls may then grow.
_checksums: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()


def checksum(code: Any) -> str:
    """Changes with the user's own bytecode, and with the plain data that it refers to."""
    if not isinstance(code, type | types.FunctionType):
        return _digest(code)
    if code not in _checksums:
        _checksums[code] = _digest(code)
    return _checksums[code]


def folder_of(name: str) -> str | None:
    """Where `module:name` is imported from, if it is the user's own."""
    top = sys.modules.get(name.partition(":")[0].partition(".")[0])
    if top is None or top.__name__ == "__main__" or not _is_users(top.__name__):
        return None
    return str(Path(str(top.__file__)).resolve().parents[hasattr(top, "__path__")])


def _digest(code: Any) -> str:
    digest, waiting = hashlib.sha256(), [code]
    seen: dict[int, Any] = {}  # The objects are held, so that no later one takes an id.
    while waiting:
        value = waiting.pop()
        if isinstance(value, _PLAIN):
            digest.update(f"{value!r},".encode())
        elif isinstance(value, _ARRAYS):
            if _is_readable(value):
                digest.update(np.asarray(without_key_type(value)).tobytes())
        elif id(value) not in seen:
            # Whether two equal tuples are one object depends on how their module was loaded.
            if not isinstance(value, tuple):
                seen[id(value)] = value
            waiting += _parts(value)
    return digest.hexdigest()[:16]


def _is_readable(array: Any) -> bool:
    if isinstance(array, jax.core.Tracer):
        return False
    if isinstance(array, jax.Array):
        return array.is_fully_addressable and not array.is_deleted()
    return array.dtype != object


def _parts(value: Any) -> list[Any]:
    """What the behaviour of `value` follows from, as far as that can be seen."""
    match value:
        case tuple() | list():
            return list(value)
        case set() | frozenset():
            return sorted(repr(part) for part in value if isinstance(part, _PLAIN))
        case dict():
            return list(value.items())
        case types.ModuleType():
            return [value.__name__]
        case types.CodeType():
            return [value.co_code, value.co_names, value.co_consts]
        case types.MethodType():
            return [value.__func__, value.__self__]
        case functools.partial():
            return [value.func, value.args, value.keywords]
        case property():
            return [value.fget]
        case types.FunctionType():
            return _function_parts(value)
        case type():
            own = (vars(kind) for kind in value.__mro__ if _is_users(kind.__module__))
            members = [pair for each in own for pair in each.items() if not _is_generated(pair[0])]
            return [value.__qualname__, members]
    if dataclasses.is_dataclass(value):
        return [type(value), [getattr(value, x.name, None) for x in dataclasses.fields(value)]]
    attributes = getattr(value, "__dict__", {})
    if not _is_users(type(value).__module__):
        attributes = {
            name: part
            for name, part in attributes.items()
            if name in _WRAPPED or (isinstance(part, _PLAIN + _ARRAYS) and not name.startswith("_"))
        }
    return [type(value), attributes]


def _function_parts(function: types.FunctionType) -> list[Any]:
    parts = [function.__qualname__, function.__defaults__, function.__kwdefaults__]
    for cell in function.__closure__ or ():
        parts.append(None if cell == types.CellType() else cell.cell_contents)
    if function.__code__.co_filename.startswith(_INSTALLED):
        return parts
    return [*parts, function.__code__, *map(function.__globals__.get, _globals(function.__code__))]


def _globals(code: types.CodeType) -> Iterator[str]:
    yield from (each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL")
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _globals(inner)


def _is_generated(member: str) -> bool:
    return member.startswith("__") and member not in ("__call__", "__post_init__")


def _is_users(module: str) -> bool:
    file = getattr(sys.modules.get(module), "__file__", None)
    return module == "__main__" or (bool(file) and not str(file).startswith(_INSTALLED))
