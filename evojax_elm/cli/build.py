"""Tables to objects. A table's keys are the fields of the class that its `type` names."""

import dataclasses
import inspect
import pkgutil
import typing
from collections.abc import Callable
from typing import Any

from evojax_elm import diffusion, es, graph, interactive, neat, programs, qd, sodarace, tasks
from evojax_elm.core.errors import ConfigurationError, suggest
from evojax_elm.core.host import Pool
from evojax_elm.core.settings import Settings, field_hints
from evojax_elm.core.task import Scoring
from evojax_elm.encodings import network
from evojax_elm.encodings.drawing import Drawing
from evojax_elm.encodings.hyperneat import GridSubstrate, HyperNEAT, Substrate
from evojax_elm.encodings.noise import Noise

TYPES: dict[str, Any] = {
    name: value
    for module in (neat, es, qd, network, sodarace, tasks, graph, diffusion, programs, interactive)
    for name in module.__all__
    if isinstance(value := getattr(module, name), type)
    and issubclass(value, Settings)
    and not inspect.isabstract(value)
} | {
    "Drawing": Drawing,
    "GridSubstrate": GridSubstrate,
    "HyperNEAT": HyperNEAT,
    "Substrate": Substrate,
    "Noise": Noise,
    "Pool": Pool,
    "Scoring": Scoring,
    "digits": diffusion.digits,
    "from_neat_python": neat.NEAT.from_neat_python,
    "load_unet": diffusion.load_unet,
    "maximize": tasks.maximize,
    "minimize": tasks.minimize,
    "paper": neat.paper,
}


def build(path: str, table: Any, default: Any = None) -> Any:
    """The object that a table describes. One without a `type` changes `default`."""
    if isinstance(table, str):
        table = {"type": table}
    if not isinstance(table, dict):
        raise ConfigurationError(f"{path} is {table!r}; it must be a table, or the name of a type")
    settings = dict(table)
    if "type" in settings:
        base = resolve(f"{path}.type", settings.pop("type"))
    elif isinstance(default, Settings):
        base = default
    else:
        raise ConfigurationError(f'{path} has no type; add one, as a name or "module:attribute"')

    if isinstance(base, Settings):
        return _changed(path, base, settings)
    if not callable(base):
        raise ConfigurationError(
            f"{path}.type names a {type(base).__name__}; name an instance, a class, or a function "
            "that makes one"
        )
    return _made(path, base, settings)


def resolve(path: str, name: Any) -> Any:
    """A built-in type, or the user's `module:attribute`."""
    if not isinstance(name, str):
        raise ConfigurationError(f'{path} is {name!r}; it must be a name or "module:attribute"')
    if ":" not in name:
        if name not in TYPES:
            raise ConfigurationError(f"{path}: {name!r} is unknown; {suggest(name, TYPES)}")
        return TYPES[name]
    try:
        return pkgutil.resolve_name(name)
    except Exception as error:
        raise ConfigurationError(
            f"{path}: cannot import {name!r} ({type(error).__name__}: {error}); modules are found "
            "beside the experiment file, in the current directory, or installed"
        ) from error


def _made(path: str, maker: Callable[..., Any], settings: dict[str, Any]) -> Any:
    """Call a class or a function. Settings that a function does not take change what it returns."""
    parameters = inspect.signature(maker).parameters
    takes_all = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    if isinstance(maker, type) and not takes_all:
        _check_keys(path, settings, parameters)
    for name, each in parameters.items():
        if (
            each.default is each.empty
            and each.kind is not each.VAR_KEYWORD
            and name not in settings
        ):
            raise ConfigurationError(f"{path}.{name} is missing; {maker.__name__} needs it")
    hints, defaults = field_hints(inspect.unwrap(maker)), _defaults(maker)
    arguments = {
        name: _value(f"{path}.{name}", settings.pop(name), hints.get(name), defaults.get(name))
        for name in list(settings)
        if takes_all or name in parameters
    }
    made = maker(**arguments)
    if settings and not isinstance(made, Settings):
        _check_keys(path, settings, parameters)
    return _changed(path, made, settings, also_known=list(parameters)) if settings else made


def _changed(
    path: str, base: Settings, settings: dict[str, Any], also_known: list[str] | None = None
) -> Settings:
    hints = field_hints(type(base))  # type: ignore[arg-type]
    fields = [field.name for field in dataclasses.fields(base)]
    _check_keys(path, settings, fields + (also_known or []))
    return base.replace(
        **{
            name: _value(f"{path}.{name}", value, hints[name], getattr(base, name))
            for name, value in settings.items()
        }
    )


def _value(path: str, value: Any, hint: Any, default: Any) -> Any:
    options = (hint, *typing.get_args(hint))
    if value == "none" and type(None) in options:
        return None
    several = [each for each in options if typing.get_origin(each) is tuple]
    if several and isinstance(value, list):
        inner = typing.get_args(several[0])[0]
        return [_value(f"{path}[{i}]", item, inner, None) for i, item in enumerate(value)]
    takes_function = any(typing.get_origin(option) is Callable for option in options)
    if takes_function and isinstance(value, str) and ":" in value:
        return resolve(path, value)
    takes_settings = any(isinstance(each, type) and issubclass(each, Settings) for each in options)
    # A field may take a number or a flag as well, as `learning_rate` and `host` do.
    only_tables = takes_settings and isinstance(hint, type)
    if only_tables or ((takes_function or takes_settings) and isinstance(value, str | dict)):
        return build(path, value, default)
    return value


def _defaults(maker: Any) -> dict[str, Any]:
    if not dataclasses.is_dataclass(maker):
        return {}
    return {
        field.name: field.default_factory() if callable(field.default_factory) else field.default
        for field in dataclasses.fields(maker)
    }


def _check_keys(path: str, settings: dict[str, Any], known: Any) -> None:
    public = [name for name in known if not name.startswith("_")]
    for name in settings:
        if name not in public:
            raise ConfigurationError(f"{path}.{name} is not a setting; {suggest(name, public)}")
