"""Checks of a driver's arguments, made before anything compiles."""

from typing import Any

import jax
import numpy as np
from jax import Array

from evojax_elm.core.algorithm import Algorithm
from evojax_elm.core.attendant import HostAlgorithm
from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.random import checked_key
from evojax_elm.core.settings import check_single
from evojax_elm.core.task import Task
from evojax_elm.core.trees import strongly_typed


def checked_arguments(
    algorithm: Any, task: Any, key: Any, *, has_host: bool = False
) -> tuple[Algorithm, Task, Array]:
    """A driver's first three arguments, with the dtypes that compile only once."""
    key = checked_key(key)
    if not has_host:
        refuse_host_work(algorithm)
    _check_pair(algorithm, task)
    return strongly_typed(algorithm.for_spec(task.spec)), strongly_typed(task), key


def refuse_host_work(algorithm: Any) -> None:
    if isinstance(algorithm, HostAlgorithm):
        raise ConfigurationError(
            f"{type(algorithm).__name__} works on the host between generations, which cannot be "
            "compiled; use run"
        )


def refuse_mesh(task: Task, mesh: Any) -> None:
    if mesh is not None and task.on_host:
        raise ConfigurationError(f"{task.label} runs on the host's pool; leave mesh= out")


def check_same_kind(state: Any, fresh: Any) -> None:
    """Refuse a state that another algorithm, population size or task made.

    Trailing axes may be longer than a fresh state's, since capacity grows.
    """

    def outline(tree: Any) -> Any:
        leaves, structure = jax.tree.flatten(tree)
        return structure, [(np.ndim(leaf), np.shape(leaf)[:1]) for leaf in leaves]

    if outline(state) != outline(fresh):
        raise ConfigurationError(
            "state= comes from another kind of algorithm or task, or from other sizes; "
            "change only numbers such as rates when you carry on, or leave state= out"
        )


def _check_pair(algorithm: Any, task: Any) -> None:
    for role, value, protocol, example in (
        ("algorithm", algorithm, Algorithm, "NEAT()"),
        ("task", task, Task, "tasks.XOR(), or tasks.maximize(f, ...) for a function"),
    ):
        if not isinstance(value, protocol):
            found = f"the class {value.__name__}" if isinstance(value, type) else _a(value)
            raise ConfigurationError(
                f"the {role} is {found}; pass an instance of a subclass of "
                f"evojax_elm.{protocol.__name__}, such as {example}"
            )
        for path, leaf in jax.tree.leaves_with_path(value):
            if not isinstance(leaf, jax.Array | np.ndarray | np.generic | int | float):
                raise ConfigurationError(
                    f"{type(value).__name__}{jax.tree_util.keystr(path)} is {_a(leaf)}, not a "
                    "number or an array; declare that field with evojax_elm.static()"
                )
        check_single(value)
    algorithm.check_spec(task.spec, task.label)


def _a(value: Any) -> str:
    return f"a {type(value).__name__}"
