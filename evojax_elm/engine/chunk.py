"""The compiled part of `run`: as many generations as the host asks for, in one call."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.algorithm import Algorithm
from evojax_elm.core.compiling import compiler_options
from evojax_elm.core.encoding import Metrics
from evojax_elm.core.sharing import on_mesh
from evojax_elm.core.task import Task
from evojax_elm.engine.scoring import test_is_due
from evojax_elm.engine.state import State
from evojax_elm.engine.step import train

LONGEST_CHUNK = 1024


class Outcome(NamedTuple):
    generations: Array  # How many rows of `history` are filled.
    history: Metrics
    reached: Array
    crowded: Array
    waits: Array
    test_due: Array


def outcome(
    algorithm: Algorithm, task: Task, target: Array, state: State, done: Array, history: Metrics
) -> Outcome:
    return Outcome(
        generations=done,
        history=history,
        reached=state.best.score >= target,
        crowded=algorithm.crowded(state.algorithm_state),
        waits=algorithm.waits(state.algorithm_state),
        test_due=(done > 0) & test_is_due(algorithm, task, state, target),
    )


def chunk(
    algorithm: Algorithm,
    task: Task,
    key: Array,
    state: State,
    target: Array,
    generations: Array,
    batch_size: int | None,
) -> tuple[State, Outcome]:
    """Ends early at the target, when the algorithm needs room or the host, or when a test is due.

    All these depend on the state alone, so the length of a chunk never changes a result. Tests are
    a program of their own, which the end of the run needs anyway.
    """

    def turn(carry: tuple[State, Outcome]) -> tuple[State, Outcome]:
        state, row = train(algorithm, task, key, carry[0], batch_size)
        return state, recorded(algorithm, task, target, state, carry[1], row)

    row = train.eval_shape(algorithm, task, key, state, batch_size)[1]
    start = state, first_outcome(algorithm, task, target, state, row)
    return jax.lax.while_loop(lambda carry: goes_on(carry[1], generations), turn, start)


def first_outcome(
    algorithm: Algorithm, task: Task, target: Array, state: State, row: Any
) -> Outcome:
    """Before any generation. `row` gives the shapes of a row of the history."""
    history = jax.tree.map(lambda like: jnp.zeros((LONGEST_CHUNK, *like.shape), like.dtype), row)
    return outcome(algorithm, task, target, state, jnp.int32(0), history)


def recorded(
    algorithm: Algorithm, task: Task, target: Array, state: State, so_far: Outcome, row: Metrics
) -> Outcome:
    """The outcome after one more generation."""
    done = so_far.generations
    history = jax.tree.map(lambda rows, value: rows.at[done].set(value), so_far.history, row)
    return outcome(algorithm, task, target, state, done + 1, history)


def goes_on(so_far: Outcome, generations: Array) -> Array:
    done, _, reached, crowded, waits, test_due = so_far
    return (done < generations) & ~(reached | crowded | waits | test_due)


@functools.cache
def compiled(function: Callable[..., Any], mesh: Any, batch_size: int | None) -> Callable[..., Any]:
    """A chunk consumes its state."""
    return jax.jit(
        on_mesh(functools.partial(function, batch_size=batch_size), mesh),
        donate_argnums=(3,) if function is chunk else (),
        compiler_options=compiler_options(),
    )
