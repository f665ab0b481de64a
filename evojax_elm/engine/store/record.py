"""`run.json`: what was run, and whether another call asks for the same."""

import hashlib
import importlib.metadata
import json
import platform
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax import Array

from evojax_elm.core.algorithm import Algorithm
from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.task import Task
from evojax_elm.engine.store.checksum import folder_of
from evojax_elm.engine.store.encode import SettingsEncoder, StateEncoder
from evojax_elm.engine.store.names import library, library_name

NAME, ARRAYS, FORMAT_VERSION = "run.json", "settings.orbax", 2
_PACKAGES = ("evojax-elm", "jax", "orbax-checkpoint")
_COMPARED = ("algorithm", "task", "seed", "key", "float64")
_MOST_SHOWN, _LONGEST_SHOWN = 8, 80

Record = dict[str, Any]


def made(
    algorithm: Algorithm, task: Task, key: Array, start: Any, options: Any, devices: Any
) -> tuple[Record, dict[str, np.ndarray]]:
    """The record of a run that starts from the state `start`, if any, and its large arrays."""
    encode = SettingsEncoder()
    settings = {"algorithm": encode(algorithm), "task": encode(task)}
    *high_words, seed = jax.random.key_data(key).tolist()
    record = {
        "format_version": FORMAT_VERSION,
        **settings,
        "seed": None if any(high_words) else seed,
        "key": encode(key),
        "float64": jax.config.values["jax_enable_x64"],
        "start": None if start is None else _checksum(StateEncoder()(start)),
        "options": encode(options),
        "devices": devices,
        "code_folders": sorted(set(filter(None, map(folder_of, encode.code)))),
        "versions": {name: importlib.metadata.version(name) for name in _PACKAGES}
        | {"python": platform.python_version()},
    }
    return json.loads(json.dumps(record)), encode.arrays


def read(folder: Any) -> Record:
    try:
        record = dict(json.loads((folder / NAME).read_bytes()))
        version = int(record["format_version"])
    except FileNotFoundError, NotADirectoryError:
        raise ConfigurationError(
            f"{folder} holds no run; check the path, or start the run with its own command"
        ) from None
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise ConfigurationError(
            f"cannot read {folder / NAME} ({error}); restore it, or choose another directory"
        ) from None
    if version > FORMAT_VERSION:
        raise ConfigurationError(f"{folder} has format version {version}; upgrade evojax-elm")
    if version == 1:
        raise ConfigurationError(
            f"{folder} has format version 1, which has no checkpoints; read its best.json and "
            "history.csv, and choose another directory for a new run"
        )
    return record


def check_same(folder: Any, stored: Record, wanted: Record, check_code: bool) -> None:
    # Another Python compiles the same source to other bytecode.
    old, new = (each["versions"]["python"].split(".")[:2] for each in (stored, wanted))
    changes = [
        change
        for name in _COMPARED
        if name != "key" or stored["seed"] == wanted["seed"]
        for change in _differences(name, stored[name], wanted[name], check_code and old == new)
    ]
    if wanted["start"] not in (None, stored["start"]):
        changes.append("state= is not what the run began with (a resume needs none)")
    if changes:
        more = f"; and {len(changes) - _MOST_SHOWN} more" if len(changes) > _MOST_SHOWN else ""
        raise ConfigurationError(
            f"{folder} holds a run with other settings: {'; '.join(changes[:_MOST_SHOWN])}{more}. "
            "Give the same to resume it, or choose another directory"
        )


def check_kinds(stored: Record, **given: Any) -> None:
    """Refuse a stand-in for one of the library's own classes that is of another."""
    for name, value in given.items():
        if value is not None and stored[name].get("type") not in (None, library_name(type(value))):
            raise ConfigurationError(
                f"the run's {name} is {stored[name]['type']}, not {type(value).__name__}; give the "
                f"same, or leave {name}= out"
            )


def _differences(path: str, old: Any, new: Any, check_code: bool) -> Iterator[str]:
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from _differences(f"{path}[{index}]", pair[0], pair[1], check_code)
    elif isinstance(old, dict) and isinstance(new, dict) and _kind(old) == _kind(new):
        if "type" in old and "fields" in old:
            # A setting that is newer than the directory has nothing to differ from.
            free = getattr(library().get(old["type"]), "incidental", ())
            names = [name for name in old["fields"] if name not in free]
            old, new = (
                {"fields": {x: each["fields"].get(x) for x in names}} for each in (old, new)
            )
        for name in old | new:
            if name == "checksum":
                if check_code and old.get(name) != new.get(name):
                    yield (
                        f"the code of {_readable(path)}, or a value that it uses, has changed "
                        "(checkpoints.check_code=false overlooks that)"
                    )
            else:
                yield from _differences(f"{path}.{name}", old.get(name), new.get(name), check_code)
    elif old != new:
        yield f"{_readable(path)} was {_shown(old)}, and is {_shown(new)}"


def _readable(path: str) -> str:
    return path.replace(".fields", "").replace(".dict", "").removesuffix(".id")


def _kind(form: dict[str, Any]) -> Any:
    names = (form.get(tag) for tag in ("type", "code", "instance", "function"))
    return next((name for name in names if isinstance(name, str)), None)


def _shown(form: Any) -> str:
    text = (isinstance(form, dict) and _kind(form)) or json.dumps(form)
    return text if len(text) <= _LONGEST_SHOWN else text[:_LONGEST_SHOWN] + "..."


def _checksum(form: Any) -> str:
    return hashlib.sha256(json.dumps(form).encode()).hexdigest()[:16]
