"""The way back from `encode`. Without `trust`, it imports and calls nothing that the JSON names."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.settings import Settings
from evojax_elm.engine.store import code
from evojax_elm.engine.store.code import Unloaded
from evojax_elm.engine.store.encode import array_id
from evojax_elm.engine.store.names import library


class StateDecoder:
    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._arrays = arrays

    def __call__(self, form: Any) -> Any:
        match form:
            case list():
                return tuple(map(self, form))
            case {"float": text}:
                return float(text)
            case {"list": items}:
                return list(self(items))
            case {"dict": table}:
                return self.table(table)
            case {"items": pairs}:
                return dict(self(pairs))
            case {"key": impl, "data": data}:
                return jax.random.wrap_key_data(self(data), impl=impl)
            case {"array": dtype, "shape": shape, "values": values}:
                return np.array(self(values), jnp.dtype(dtype)).reshape(shape)
            case {"array": _, "id": name}:
                if array_id(array := np.asarray(self._arrays[name])) != name:
                    raise ValueError("an array does not match its checksum")
                return array
            case {"structure": tree}:
                return jax.tree.structure(self(tree))
            case {"like": dtype, "shape": shape}:
                return jax.ShapeDtypeStruct(tuple(shape), jnp.dtype(dtype))
            case {"function": name}:
                return _known(name, is_class=False)
            case {"type": name, "fields": fields}:
                return self.instance(_known(name, is_class=True), fields)
            case dict():
                return self.foreign(form)
        return form

    def table(self, forms: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self(form) for name, form in forms.items()}

    def instance(self, kind: Any, fields: dict[str, Any]) -> Any:
        return _imports(kind, values := self.table(fields)) or _unchecked(kind, values)

    def foreign(self, form: dict[str, Any]) -> Any:
        return Unloaded(code.needs(form["code"]), self.table(form["children"]))


class SettingsDecoder(StateDecoder):
    """Calls the library's constructors. `unloaded` gathers what it had to leave out."""

    def __init__(self, arrays: Mapping[str, np.ndarray], trust: bool) -> None:
        super().__init__(arrays)
        self._trust = trust
        self.unloaded: list[Unloaded] = []

    def instance(self, kind: Any, fields: dict[str, Any]) -> Any:
        values, whole = self._arguments(fields)
        if not self._trust and (stand_in := _imports(kind, values)):
            return self._left_out(stand_in)
        return kind(**values) if whole and issubclass(kind, Settings) else _unchecked(kind, values)

    def foreign(self, form: dict[str, Any]) -> Any:
        if "partial" in form:
            make = jax.tree_util.Partial if form["leaves"] else functools.partial
            parts, whole = self._arguments({name: form[name] for name in ("partial", "arguments")})
            bound = make(parts["partial"], *parts["arguments"], **self.table(form["keywords"]))
            return bound if whole else self.unloaded[-1]
        if "instance" in form:
            return self._left_out(Unloaded(code.cannot_make(form["instance"], "not a dataclass")))
        name = form["code"]
        found = code.imported(name) if self._trust else Unloaded(code.needs(name))
        if isinstance(found, Unloaded):
            return self._left_out(found)
        if "fields" not in form:
            return found
        values, whole = self._arguments(form["fields"])
        return found(**values) if whole else self.unloaded[-1]

    def _arguments(self, fields: dict[str, Any]) -> tuple[dict[str, Any], bool]:
        before = len(self.unloaded)
        return self.table(fields), len(self.unloaded) == before

    def _left_out(self, stand_in: Unloaded) -> Unloaded:
        self.unloaded.append(stand_in)
        return stand_in


def _known(name: str, is_class: bool) -> Any:
    if name not in library() or isinstance(library()[name], type) != is_class:
        raise ConfigurationError(
            f"the directory names {name!r}, which this version does not have; upgrade evojax-elm"
        )
    return library()[name]


def _imports(kind: Any, values: dict[str, Any]) -> Unloaded | None:
    """A stand-in, if these values would have the class import something."""
    name = issubclass(kind, Settings) and kind.code_named_by(values)
    return Unloaded(code.needs(name)) if name else None


def _unchecked(kind: Any, values: dict[str, Any]) -> Any:
    """An instance that no constructor has seen. A field that is newer than it has its default."""
    if issubclass(kind, tuple):
        return kind(**values)
    made = object.__new__(kind)
    for field in dataclasses.fields(kind):
        if field.name in values:
            vars(made)[field.name] = values[field.name]
        elif callable(field.default_factory):
            vars(made)[field.name] = field.default_factory()
        elif field.default is not dataclasses.MISSING:
            vars(made)[field.name] = field.default
        else:
            raise ValueError(f"{kind.__name__} lacks its {field.name}")
    return made
