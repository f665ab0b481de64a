"""The compiled part of `run`: as many generations as the host asks for, in one call."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.algorithm import Algorithm
from evojax_elm.core.encoding import Metrics
from evojax_elm.core.lanes import on_cpu
from evojax_elm.core.sharing import on_mesh
from evojax_elm.core.task import Task
from evojax_elm.engine.scoring import test_is_due
from evojax_elm.engine.state import State
from evojax_elm.engine.step import train

LONGEST_CHUNK = 1024
# XLA has vectorised its kernels already; LLVM's higher levels only add a fifth to the compile time.
_CPU_OPTIONS = {"xla_cpu_prefer_vector_width": 512, "xla_backend_optimization_level": 1}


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
        test_due=(done > 0) & test_is_due(task, state, target),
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

    def generation(state: State) -> tuple[State, Metrics]:
        return train(algorithm, task, key, state, batch_size)

    outcome_of = functools.partial(outcome, algorithm, task, target)

    def goes_on(carry: tuple[State, Outcome]) -> Array:
        done, _, reached, crowded, waits, test_due = carry[1]
        return (done < generations) & ~(reached | crowded | waits | test_due)

    def turn(carry: tuple[State, Outcome]) -> tuple[State, Outcome]:
        state, (done, history, *_) = carry
        state, row = generation(state)
        history = jax.tree.map(lambda rows, value: rows.at[done].set(value), history, row)
        return state, outcome_of(state, done + 1, history)

    row = jax.eval_shape(generation, state)[1]
    history = jax.tree.map(lambda like: jnp.zeros((LONGEST_CHUNK, *like.shape), like.dtype), row)
    return jax.lax.while_loop(goes_on, turn, (state, outcome_of(state, jnp.int32(0), history)))


def compiler_options() -> dict[str, Any]:
    return _CPU_OPTIONS if on_cpu() else {}


@functools.cache
def compiled(function: Callable[..., Any], mesh: Any, batch_size: int | None) -> Callable[..., Any]:
    """`jit` with options that only an outermost call may set. A chunk consumes its state."""
    return jax.jit(
        on_mesh(functools.partial(function, batch_size=batch_size), mesh),
        donate_argnums=(3,) if function is chunk else (),
        compiler_options=compiler_options(),
    )
