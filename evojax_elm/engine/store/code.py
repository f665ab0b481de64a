"""Code in a run's settings: how it is named, told apart, and left alone until it is trusted."""

import dataclasses
import functools
import hashlib
import inspect
import pkgutil
import sys
import sysconfig
import types
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

from evojax_elm.core.errors import UnloadedCodeError
from evojax_elm.core.random import without_key_type

PACKAGE = __name__.partition(".")[0]
_PLAIN = (bool, int, float, complex, str, bytes, types.NoneType)
_WRAPPED = ("__wrapped__", "fun")
_INSTALLED = tuple({sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib")})

# As JAX does with a function's trace, the first sight counts. A list of calls may then grow.
_checksums: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()


@jax.tree_util.register_pytree_with_keys_class
class Unloaded:
    """Stands for something that is not this library's. Only the arrays in it can be read."""

    def __init__(self, reason: str, children: dict[str, Any] | None = None) -> None:
        self._reason, self._children = reason, children or {}

    def __repr__(self) -> str:
        return f"Unloaded({self._reason!r})"

    def __call__(self, *_: Any, **__: Any) -> Any:
        raise UnloadedCodeError(self._reason)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in ("shape", "dtype", "aval"):  # JAX probes for these.
            raise AttributeError(name)
        return self[name]

    def __getitem__(self, name: Any) -> Any:
        return self._children[str(name)] if str(name) in self._children else self()

    def tree_flatten_with_keys(self) -> tuple[list[tuple[Any, Any]], Any]:
        keyed = [(jax.tree_util.GetAttrKey(name), part) for name, part in self._children.items()]
        return keyed, (self._reason, tuple(self._children))

    @classmethod
    def tree_unflatten(cls, fixed: Any, children: Any) -> "Unloaded":
        return cls(fixed[0], dict(zip(fixed[1], children, strict=True)))


def has_unloaded(tree: Any) -> bool:
    """Static fields count too, and a structure's text is the only view of those."""
    return Unloaded.__name__ in str(jax.tree.structure(tree))


def adopted(tree: Any, like: Any) -> Any:
    """`tree` with the classes of `like` in place of `Unloaded`, if its leaves have their names."""

    def names(tree: Any) -> list[str]:
        paths = (path for path, _ in jax.tree.leaves_with_path(tree))
        return [jax.tree_util.keystr(path, simple=True, separator="/") for path in paths]

    if not has_unloaded(tree) or names(tree) != names(like):
        return tree
    return jax.tree.unflatten(jax.tree.structure(like), jax.tree.leaves(tree))


def needs(name: str) -> str:
    return (
        f"this needs {name}, which is code that the directory names; if you trust it, pass "
        "trust=True (--trust), or give load your own algorithm= and task="
    )


def cannot_make(name: str, cause: Any) -> str:
    return (
        f"cannot make {name} again from its name ({cause}); run the program that made the "
        "directory again, or give load your own algorithm= and task="
    )


def imported(name: str) -> Any:
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        return Unloaded(cannot_make(name, error))


def name_of(code: Any) -> str:
    """`module:name` of a function or a class, or of an instance's class."""
    named = code if hasattr(code, "__qualname__") and hasattr(code, "__module__") else type(code)
    return f"{named.__module__}:{named.__qualname__}"


def folder_of(name: str) -> str | None:
    """Where the user's own module is imported from."""
    top = sys.modules.get(name.partition(":")[0].partition(".")[0])
    if top is None or top.__name__ == "__main__" or not _is_users(top.__name__):
        return None
    return str(Path(str(top.__file__)).resolve().parents[hasattr(top, "__path__")])


def checksum(code: Any) -> str:
    """Changes with the user's own bytecode, and with the plain data that the code refers to."""
    lasting = isinstance(code, type | types.FunctionType)
    if lasting and code in _checksums:
        return _checksums[code]
    digest = hashlib.sha256()
    for fact in _facts(code, {}):
        digest.update(fact)
    return (
        _checksums.setdefault(code, digest.hexdigest()[:16]) if lasting else digest.hexdigest()[:16]
    )


def _facts(value: Any, seen: dict[int, Any]) -> Iterator[bytes]:
    if isinstance(value, _PLAIN):
        yield repr(value).encode()
    elif isinstance(value, jax.Array | np.ndarray | np.generic):
        if not isinstance(value, jax.core.Tracer) and value.dtype != object:
            yield np.asarray(without_key_type(value)).tobytes()
    elif id(value) not in seen:
        seen[id(value)] = value  # Held, so that no later object takes its id.
        for part in _parts(value):
            yield from _facts(part, seen)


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
        kept = (*_PLAIN, jax.Array, np.ndarray)
        attributes = {
            name: part
            for name, part in attributes.items()
            if name in _WRAPPED or (isinstance(part, kept) and not name.startswith("_"))
        }
    return [type(value), attributes]


def _function_parts(function: types.FunctionType) -> list[Any]:
    parts = [function.__qualname__, function.__defaults__, function.__kwdefaults__]
    for cell in function.__closure__ or ():
        parts.append(None if cell == types.CellType() else cell.cell_contents)
    if not _is_users(function.__module__):
        return parts
    names = _global_names(function.__code__)
    return [*parts, function.__code__, [function.__globals__.get(name) for name in names]]


def _global_names(code: types.CodeType) -> list[str]:
    inner = (_global_names(each) for each in code.co_consts if inspect.iscode(each))
    return [*code.co_names, *(name for names in inner for name in names)]


def _is_generated(member: str) -> bool:
    return member.startswith("__") and member not in ("__call__", "__post_init__")


def _is_users(module: str | None) -> bool:
    """An installed package's code is left out, so that an upgrade does not block a resume."""
    file = getattr(sys.modules.get(module or ""), "__file__", None)
    ours = (module or "").partition(".")[0] == PACKAGE
    return module == "__main__" or (
        bool(file) and not ours and not str(file).startswith(_INSTALLED)
    )
