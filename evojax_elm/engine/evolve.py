"""A fixed number of generations, as a pure function."""

import functools
from typing import Any

import jax
from jax import Array
from jax.sharding import Mesh

from evojax_elm.core.algorithm import Algorithm
from evojax_elm.core.compiling import tuned_jit
from evojax_elm.core.random import fast_key
from evojax_elm.core.settings import Size, checked
from evojax_elm.core.sharing import checked_mesh, on_mesh
from evojax_elm.core.task import Task
from evojax_elm.engine.checks import checked_arguments
from evojax_elm.engine.result import Result, expressed
from evojax_elm.engine.scoring import needs_test, tested_best
from evojax_elm.engine.state import State
from evojax_elm.engine.step import SMALLER, advance, starting_state

_SMALLER = f"{SMALLER}; or make fewer generations at a time"


def evolve(
    algorithm: Algorithm,
    task: Task,
    key: Array,
    *,
    generations: int,
    state: Any = None,
    batch_size: int | None = None,
    mesh: Mesh | None = None,
) -> Result:
    """Run `generations` generations as one scan. It works under `jit`, `vmap` and `scan`.

    Capacity stays fixed: `history["overflows"]` counts the mutations that did not fit.
    """
    algorithm, task, key = checked_arguments(algorithm, task, key)
    generations = checked("generations", Size, generations)
    batch_size = checked("batch_size", Size | None, batch_size)
    state = starting_state(algorithm, task, key, state)
    return evolved(algorithm, task, key, state, generations, batch_size, checked_mesh(mesh))


@functools.partial(
    tuned_jit, if_too_large=_SMALLER, static_argnames=("generations", "batch_size", "mesh")
)
def evolved(
    algorithm: Algorithm,
    task: Task,
    key: Array,
    state: State,
    generations: int,
    batch_size: int | None,
    mesh: Mesh | None = None,
) -> Result:
    """`evolve`, from checked arguments."""

    def whole(algorithm: Algorithm, task: Task, key: Array, state: State) -> Result:
        state, history = jax.lax.scan(
            lambda state, _: advance(algorithm, task, key, state, batch_size),
            state,
            length=generations,
        )
        tested = needs_test(task)
        best = tested_best(algorithm, task, key, state, batch_size) if tested else state.best
        return Result(
            best=expressed(algorithm, task, state, best),
            history=history,
            state=state,
            generations=generations,
            evaluations=generations * algorithm.population_size,
            stop="generations",
        )

    return on_mesh(whole, mesh)(algorithm, task, fast_key(key), state)
