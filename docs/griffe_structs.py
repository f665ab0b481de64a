"""Shows the API reference each `Struct`'s constructor, which exists only once it is imported."""

import dataclasses
import pkgutil

import griffe


class Constructors(griffe.Extension):
    def on_class_members(self, *, cls: griffe.Class, **_: object) -> None:
        kind = pkgutil.resolve_name(cls.path) if cls.parent.is_module else None
        if not dataclasses.is_dataclass(kind):
            return
        fields = [field for field in dataclasses.fields(kind) if not field.name.startswith("_")]
        parameters = [
            griffe.Parameter(x.name, kind=griffe.ParameterKind.keyword_only, default=_default(x))
            for x in fields
        ]
        own = griffe.Parameter("self", kind=griffe.ParameterKind.positional_or_keyword)
        constructor = griffe.Function("__init__", parameters=griffe.Parameters(own, *parameters))
        cls.set_member("__init__", constructor)


def _default(field: dataclasses.Field) -> str | None:
    value = field.default_factory() if callable(field.default_factory) else field.default
    if value is dataclasses.MISSING:
        return None
    return f"{type(value).__name__}(...)" if dataclasses.is_dataclass(value) else repr(value)
