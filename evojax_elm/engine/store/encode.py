"""Settings and states as JSON, with their arrays set aside. docs/run-directory.md has the form."""

import dataclasses
import functools
import hashlib
import math
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from evojax_elm.core.describe import plain_numbers
from evojax_elm.core.settings import Settings
from evojax_elm.engine.store import code
from evojax_elm.engine.store.checksum import checksum
from evojax_elm.engine.store.names import library_name

_LARGEST_ARRAY_SHOWN = 64


def array_id(array: np.ndarray) -> str:
    digest = hashlib.sha256(f"{array.dtype}{array.shape}".encode())
    digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()[:24]


class StateEncoder:
    """Keeps every field and every bit. Of others' classes it keeps only the arrays."""

    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}

    def __call__(self, value: Any) -> Any:
        if isinstance(value, jax.Array) and jnp.issubdtype(value.dtype, jax.dtypes.prng_key):
            return {
                "key": str(jax.random.key_impl(value)),
                "data": self(jax.random.key_data(value)),
            }
        if isinstance(value, jax.Array | np.ndarray | np.generic):
            return self.array(np.asarray(value))
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or type(value) in (bool, int, float, str):
            return value
        if type(value) is tuple:
            return list(map(self, value))
        if type(value) is list:
            return {"list": list(map(self, value))}
        if type(value) is dict:
            if all(type(name) is str for name in value):
                return {"dict": self.table(dict(sorted(value.items())))}
            return {"items": self(tuple(value.items()))}
        if isinstance(value, jax.tree_util.PyTreeDef):
            return {"structure": self(jax.tree.unflatten(value, [0] * value.num_leaves))}
        if isinstance(value, jax.ShapeDtypeStruct):
            return {"like": str(value.dtype), "shape": list(value.shape)}
        if name := library_name(type(value)):
            return {"type": name, "fields": self.table(self.fields(value))}
        if name := library_name(value):
            return {"function": name}
        return self.foreign(value)

    def table(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self(value) for name, value in values.items()}

    def array(self, array: np.ndarray) -> Any:
        form = {"array": str(array.dtype), "shape": list(array.shape)}
        if not array.size:
            return form | {"values": []}
        self.arrays[name := array_id(array)] = array
        return form | {"id": name}

    def fields(self, value: Any) -> dict[str, Any]:
        if isinstance(value, tuple):
            return value._asdict()  # type: ignore[attr-defined]
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}

    def foreign(self, value: Any) -> Any:
        children = jax.tree.leaves_with_path(value, is_leaf=lambda part: part is not value)
        named = {jax.tree_util.keystr(at, simple=True): part for at, part in children if at}
        return {"code": code.name_of(value), "children": self.table(named)}


class SettingsEncoder(StateEncoder):
    """Keeps what constructors take, in a form that people can read and compare."""

    def __init__(self) -> None:
        super().__init__()
        self.code: set[str] = set()

    def array(self, array: np.ndarray) -> Any:
        if array.size > _LARGEST_ARRAY_SHOWN or array.dtype.kind not in "biuf":
            return super().array(array)
        if array.ndim == 0 and array.dtype == jnp.result_type(array.item()):
            return self(plain_numbers(array))
        values = self(tuple(plain_numbers(array.ravel())))
        return {"array": str(array.dtype), "shape": list(array.shape), "values": values}

    def fields(self, value: Any) -> dict[str, Any]:
        return value.arguments() if isinstance(value, Settings) else super().fields(value)

    def foreign(self, value: Any) -> Any:
        if isinstance(value, functools.partial):
            # JAX's own kind wraps a partial that it is given.
            function = self(getattr(value.func, "fun", value.func))
            if not (value.args or value.keywords):
                return function
            bound = {"arguments": self(value.args), "keywords": self.table(value.keywords)}
            return {"partial": function, **bound, "leaves": type(value) is not functools.partial}
        if isinstance(value, Mapping):
            return self(dict(value))
        self.code.add(name := code.name_of(value))
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            given = {
                field.name: getattr(value, field.name)
                for field in dataclasses.fields(value)
                if field.init and field.repr and not field.name.startswith("_")
                # A default, such as a Flax initialiser, often has no name to import it by.
                if not (callable(field.default) and getattr(value, field.name) is field.default)
            }
        elif isinstance(value, tuple) and hasattr(value, "_asdict"):
            given = value._asdict()
        else:
            instance = not hasattr(value, "__qualname__") or hasattr(value, "__self__")
            return {"instance" if instance else "code": name, "checksum": checksum(value)}
        return {"code": name, "checksum": checksum(type(value)), "fields": self.table(given)}
