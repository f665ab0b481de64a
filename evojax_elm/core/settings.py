"""Structs that users fill in, checked against their annotations on the user's own line."""

import collections
import dataclasses
import functools
import textwrap
import typing
from typing import Annotated, Any, ClassVar

import jax
import numpy as np
import pydantic
from pydantic_core import core_schema

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.struct import Struct, is_static

Finite = Annotated[float, pydantic.Field(allow_inf_nan=False)]
Positive = Annotated[Finite, pydantic.Field(gt=0)]
NonNegative = Annotated[Finite, pydantic.Field(ge=0)]
Probability = Annotated[Finite, pydantic.Field(ge=0, le=1)]
Fraction = Annotated[Finite, pydantic.Field(gt=0, le=1)]
Count = Annotated[int, pydantic.Field(ge=0, lt=2**31)]
Size = Annotated[int, pydantic.Field(ge=1, lt=2**31)]
_LONGEST_SHOWN = 120


class Settings(Struct):
    """A struct whose constructor checks each field against its annotation.

    A number may also be an array or a tracer, so that whole runs can be vmapped over it. A plain
    function becomes a pytree, so that it may stand wherever a callable struct does. Fields that
    are annotated as arrays are left to the subclass.
    """

    incidental: ClassVar[tuple[str, ...]] = ()
    """The fields that a resumed run may change."""

    def __post_init__(self) -> None:
        hints = field_hints(type(self))  # type: ignore[arg-type]
        for field in dataclasses.fields(self):
            name = f"{type(self).__name__}.{field.name}"
            value = getattr(self, field.name)
            if is_static(field):
                value = checked(name, hints[field.name], value)
            else:
                value = _checked_leaf(name, hints[field.name], value)
            self._set(**{field.name: value})

    def arguments(self) -> dict[str, Any]:
        """What the constructor takes to make this again. A run directory stores these."""
        names = (field.name for field in dataclasses.fields(self))
        return {name: getattr(self, name) for name in names if not name.startswith("_")}

    @classmethod
    def code_named_by(cls, arguments: dict[str, Any]) -> str | None:
        """What these arguments would have imported, run or contacted, and so needs trust."""
        return None

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> core_schema.CoreSchema:
        return core_schema.is_instance_schema(cls)


def checked(name: str, hint: Any, value: Any) -> Any:
    """`value` as the type `hint`, or an error that says what `name` should be."""
    try:
        return _validator(hint).validate_python((_plain(value),))[0]
    except pydantic.ValidationError as error:
        wanted = dict.fromkeys(
            detail["msg"].removeprefix("Input should be ").replace("a valid tuple", "a list")
            for detail in error.errors()
        )
        shown = textwrap.shorten(repr(value), _LONGEST_SHOWN, placeholder="...")
        raise ConfigurationError(f"{name} is {shown}; it must be {' or '.join(wanted)}") from None


class Table(pydantic.BaseModel, extra="forbid", defer_build=True):
    """A part of a file, in which an unknown key is a mistake."""


def check_single(settings: Settings) -> None:
    """Refuse an array in place of a number, once no `vmap` can be meant."""
    kind: Any = type(settings)
    for name in kind._leaves:
        for value in several(getattr(settings, name)):
            if isinstance(value, Settings):
                check_single(value)
            elif getattr(value, "ndim", 0) and not _admits_arrays(field_hints(kind)[name]):
                raise ConfigurationError(
                    f"{kind.__name__}.{name} has shape {value.shape}; give one number, and use "
                    "sweep or vmap to try several"
                )


def parsed[Model: pydantic.BaseModel](
    model: type[Model], data: Any, whole: str, remedy: str
) -> Model:
    """Plain data as a pydantic model, or an error that says where its first fault is."""
    try:
        return model.model_validate(data)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or whole
        found = f" is {first['input'][:40]!r}" if isinstance(first["input"], str) else ""
        raise ConfigurationError(f"{place}{found}: {complaint(first)}; {remedy}") from None


def complaint(detail: Any) -> str:
    """One of pydantic's, without the name of a private class."""
    return str(detail["msg"]).partition(" or instance of _")[0]


def several(value: Any) -> tuple[Any, ...]:
    """A setting that may be one item, or a list of them."""
    return tuple(value) if isinstance(value, tuple | list) else (value,)


@functools.cache
def field_hints(owner: Any) -> dict[str, Any]:
    try:
        return typing.get_type_hints(owner, include_extras=True)
    except NameError:  # Postponed annotations may name types that exist only for a type checker.
        return collections.defaultdict(lambda: Any)


def _checked_leaf(name: str, hint: Any, value: Any) -> Any:
    if isinstance(value, jax.core.Tracer) or _admits_arrays(hint):
        return value
    if isinstance(value, np.ndarray | jax.Array) and value.size and value.dtype.kind not in "OSU":
        numbers = np.asarray(value)
        for extreme in (numbers.min(), numbers.max()):
            checked(name, hint, extreme)
        return value
    if isinstance(value, type) and issubclass(value, Settings):
        raise ConfigurationError(f"{name} is a class; make an instance, as in {value.__name__}()")
    value = checked(name, hint, value)
    if callable(value) and jax.tree_util.all_leaves([value]):
        return jax.tree_util.Partial(value)
    return value


def _admits_arrays(hint: Any) -> bool:
    origin = typing.get_origin(hint) or hint
    if origin is typing.get_origin(int | str) or origin is typing.Union:
        return any(map(_admits_arrays, typing.get_args(hint)))
    return origin in (Any, jax.Array, np.ndarray)


def _plain(value: Any) -> Any:
    """Lists as tuples and NumPy scalars as Python's, which is what the annotations ask for."""
    if type(value) in (list, tuple):
        return tuple(map(_plain, value))
    return value.item() if isinstance(value, np.generic) else value


@functools.cache
def _validator(hint: Any) -> pydantic.TypeAdapter[Any]:
    # Inside a tuple, any type can take a config.
    config = pydantic.ConfigDict(strict=True, arbitrary_types_allowed=True)
    return pydantic.TypeAdapter(tuple[hint], config=config)
