"""Experiment files, and the presets that come as such files."""

import dataclasses
import sys
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import jax
import pydantic

from evojax_elm.cli.build import build
from evojax_elm.core.errors import ConfigurationError, suggest
from evojax_elm.core.files import read_text
from evojax_elm.core.settings import checked
from evojax_elm.engine.store.checkpoints import Checkpoints
from evojax_elm.engine.store.load import StoredRun

_PRESETS = Path(__file__).parent / "presets"
_RUN_OPTIONS = (
    "generations",
    "evaluations",
    "seconds",
    "target",
    "calls",
    "tokens",
    "batch_size",
    "checkpoints",
)
_KEYS = ("description", "seed", "algorithm", "task", "sweep", *_RUN_OPTIONS)
_PATHS = (
    *(("algorithm", name) for name in ("seed_program", "path", "seeds")),
    ("task", "target_img"),
)
# A larger seed would give the same key as a smaller one.
_Seed = Annotated[int, pydantic.Field(ge=0, lt=2**32)]


@dataclasses.dataclass(frozen=True)
class Experiment:
    algorithm: Any
    task: Any
    key: jax.Array
    options: dict[str, Any]  # For `run`, which checks them.
    sweep: dict[str, Any] | None = None  # For `sweep`.


def presets() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_PRESETS.glob("*.toml"), key=lambda path: path.stem)}


def load(source: str, overrides: Sequence[str] = (), seed: int | None = None) -> Experiment:
    """A preset or a file, changed by `key=value` overrides."""
    path = _locate(source)
    table = _with_paths_from(path.parent, read(path))
    for override in overrides:
        _apply(table, override)
    _check_keys(table)
    # The user's modules come last, so that a stray `random.py` shadows nothing.
    sys.path += [str(path.resolve().parent), str(Path.cwd())]

    algorithm, task = build("algorithm", table["algorithm"]), build("task", table["task"])
    seed = checked("seed", _Seed, table.get("seed", 0) if seed is None else seed)
    options = _options(table, task, Checkpoints())
    return Experiment(algorithm, task, jax.random.key(seed), options, _sweep(table.get("sweep")))


def stored(directory: str, trust: bool, overrides: Sequence[str] = ()) -> Experiment:
    """The experiment of a run directory, with its latest budget changed by overrides."""
    run = StoredRun(directory, trust)
    table = run.setting("options", whole=True)
    policy = table.pop("checkpoints")
    table["checkpoints"] = {}
    for override in overrides:
        _apply(table, override)
    if fixed := table.keys() - _RUN_OPTIONS:
        raise ConfigurationError(
            f"a resume cannot change {min(fixed)}; it can set {', '.join(_RUN_OPTIONS)}"
        )
    sys.path.append(str(Path.cwd()))
    algorithm, task, key = (run.setting(name, whole=True) for name in ("algorithm", "task", "key"))
    return Experiment(algorithm, task, key, _options(table, task, policy))


def _options(table: dict[str, Any], task: Any, policy: Checkpoints) -> dict[str, Any]:
    options = {name: table[name] for name in _RUN_OPTIONS if table.get(name, "none") != "none"}
    if options.get("target") == "solved":
        options["target"] = getattr(task, "target", None)
        if options["target"] is None:
            raise ConfigurationError('this task has no target; set target to a number, or "none"')
    if "checkpoints" in options:
        options["checkpoints"] = build("checkpoints", options["checkpoints"], policy)
    return options


def _sweep(table: Any) -> dict[str, Any] | None:
    if table is None or table == "none":
        return None
    if not isinstance(table, dict):
        raise ConfigurationError(
            f"sweep is {table!r}; it must be a table, such as sweep.seeds = 16"
        )
    entries = jax.tree.leaves_with_path(table, is_leaf=lambda value: not isinstance(value, dict))
    vary = {jax.tree_util.keystr(at, simple=True, separator="."): value for at, value in entries}
    seeds = {"seeds": vary.pop("seeds")} if "seeds" in vary else {}
    return seeds | {"vary": vary}


def read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise ConfigurationError(f"{path} is not valid TOML: {error}; correct that line") from None


def _with_paths_from(folder: Path, table: dict[str, Any]) -> dict[str, Any]:
    """A path in an experiment file counts from that file, wherever it is run from."""

    def placed(value: Any, suffix: str) -> Any:
        if isinstance(value, list):
            return [placed(each, suffix) for each in value]
        is_path = isinstance(value, str) and value.endswith(suffix) and "\n" not in value
        return str(folder / Path(value).expanduser()) if is_path else value

    for part, name in _PATHS:
        given = table[part] if isinstance(table.get(part), dict) else {}
        if name in given and ":" not in str(given.get("type")):  # Others' fields are their own.
            table[part][name] = placed(given[name], ".py" if name == "seed_program" else "")
    return table


def _locate(source: str) -> Path:
    known, path = presets(), Path(source).expanduser()
    if source in known:
        return known[source]
    if not path.exists() and path.suffix != ".toml":
        raise ConfigurationError(f"{source!r} is no preset and no file; {suggest(source, known)}")
    return path


def _apply(table: dict[str, Any], override: str) -> None:
    key, equals, text = (part.strip() for part in override.partition("="))
    if not (key and equals and text):
        raise ConfigurationError(
            f"--set {override!r} must be key=value, such as algorithm.population_size=500"
        )
    *parents, name = key.split(".")
    for parent in parents:
        inner = table.get(parent, {})
        if not isinstance(inner, dict | str):
            raise ConfigurationError(f"--set {key}: {parent} is a value, not a table; set it whole")
        table[parent] = inner if isinstance(inner, dict) else {"type": inner}
        table = table[parent]
    try:
        table[name] = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        table[name] = text  # The shell has taken the quotes off a string.


def _check_keys(table: dict[str, Any]) -> None:
    for name in table:
        if name not in _KEYS:
            raise ConfigurationError(
                f"{name} is not a top-level setting (the algorithm's are algorithm.{name}, and the "
                f"task's task.{name}); {suggest(name, _KEYS)}"
            )
    for name, example in (("algorithm", "NEAT"), ("task", "CartPole")):
        if name not in table:
            raise ConfigurationError(f'there is no {name}; add [{name}] with type = "{example}"')
