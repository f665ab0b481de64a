"""The pytree base class."""

import copy
import dataclasses
from typing import Any, ClassVar, Self, dataclass_transform

import jax


def static(default: Any = dataclasses.MISSING) -> Any:
    """Declare a field that is part of the compiled program, such as a size or a name.

    Its value must be hashable, and changing it compiles again. Other fields are leaves.
    """
    return dataclasses.field(default=default, metadata={"static": True})


def is_static(field: dataclasses.Field[Any]) -> bool:
    return bool(field.metadata.get("static"))


@dataclass_transform(
    frozen_default=True, kw_only_default=True, field_specifiers=(dataclasses.field,)
)
class Struct:
    """Subclasses are frozen, keyword-only dataclasses, and pytrees.

    JAX rebuilds a pytree with tracers or placeholders for leaves, so rebuilding skips `__init__`.
    `__post_init__` therefore runs only where somebody calls the constructor.
    """

    __dataclass_fields__: ClassVar[dict[str, Any]]
    _leaves: ClassVar[tuple[str, ...]]
    _statics: ClassVar[tuple[str, ...]]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        dataclasses.dataclass(frozen=True, kw_only=True, eq=False)(cls)
        fields = dataclasses.fields(cls)
        # Read from the class on each use, since cloudpickle fills a class in after making it.
        cls._leaves = tuple(field.name for field in fields if not is_static(field))
        cls._statics = tuple(field.name for field in fields if is_static(field))

        def flatten(struct: Any) -> tuple[list[Any], tuple[Any, ...]]:
            value = struct.__dict__.__getitem__
            return list(map(value, cls._leaves)), tuple(map(value, cls._statics))

        def flatten_with_keys(struct: Any) -> tuple[list[tuple[Any, Any]], tuple[Any, ...]]:
            children, fixed = flatten(struct)
            keys = map(jax.tree_util.GetAttrKey, cls._leaves)
            return list(zip(keys, children, strict=True)), fixed

        def unflatten(fixed: tuple[Any, ...], children: Any) -> Any:
            struct = object.__new__(cls)
            vars(struct).update(zip(cls._statics + cls._leaves, (*fixed, *children), strict=True))
            return struct

        jax.tree_util.register_pytree_with_keys(cls, flatten_with_keys, unflatten, flatten)

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed."""
        return dataclasses.replace(self, **changes)

    def _with(self, **values: Any) -> Self:
        """As `replace`, but without the constructor's checks, for values that need none."""
        changed = copy.copy(self)
        changed._set(**values)
        return changed

    def _set(self, **values: Any) -> None:
        """Normalise fields in `__post_init__`, past the freeze."""
        self.__dict__.update(values)
