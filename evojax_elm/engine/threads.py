"""`run` on all of a CPU's cores.

XLA runs a loop of small kernels, such as a rollout, on one core. Where evaluations are long enough
to pay for it, a generation is therefore three programs, of which the middle one runs on a thread
for each part of the population.
"""

import concurrent.futures
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.core.algorithm import Algorithm
from evojax_elm.core.batches import equal_parts, joined, part_of
from evojax_elm.core.compiling import compiler_options
from evojax_elm.core.encoding import Metrics
from evojax_elm.core.evaluation import Evaluation
from evojax_elm.core.host import scan_on_host
from evojax_elm.core.lanes import on_cpu
from evojax_elm.core.memory import check_program
from evojax_elm.core.task import Task
from evojax_elm.core.trees import concatenate
from evojax_elm.engine.chunk import Outcome, first_outcome, goes_on, recorded
from evojax_elm.engine.cost import operations
from evojax_elm.engine.evaluate import checked_evaluation
from evojax_elm.engine.keys import Keys
from evojax_elm.engine.loop import Loop
from evojax_elm.engine.scoring import contest, entrants, repeats_of, scores
from evojax_elm.engine.state import Scored, State
from evojax_elm.engine.step import SMALLER, asked, developed, evaluated, shared_task, told

# Some 3 ms. Below that, waking a thread and allocating for three programs cost what they gain.
_OPERATIONS_A_PART = 2**26


class ThreadedLoop(Loop):
    """With a single part, it is the ordinary loop."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._parts = parts_for(*self._arguments())
        self._pool = concurrent.futures.ThreadPoolExecutor(_cores())

    def close(self) -> None:
        self._pool.shutdown()

    def _grow(self) -> None:
        super()._grow()
        # As a run that resumed here would, so that both use the same programs and round alike.
        self._parts = parts_for(*self._arguments())

    def _chunk(self, length: int) -> tuple[State, Outcome]:
        if self._parts == 1:
            return super()._chunk(length)
        *fixed, state = self._arguments()
        limits = self._target, np.int32(length)
        evaluate = self._in_parts(_evaluated_part, self.algorithm.population_size)
        ask, tell = _program(asked, donated=(3,)), _program(_told, donated=(3, 6))
        check_program(ask, (*fixed, state), SMALLER)
        so_far, is_due = _begin(*fixed, state, *limits)
        while is_due:
            candidates, state = _awaited(ask, *fixed, state)
            given = *fixed, state, candidates
            state, so_far, is_due = tell(*given, evaluate(*given), so_far, *limits)
        return state, so_far

    def _tested_best(self) -> Scored:
        if self._parts == 1:
            return super()._tested_best()
        algorithm, task, _, state = self._arguments()
        field, test_key = entrants(*self._arguments())
        score = self._in_parts(_scored_part, len(field.valid))

        def score_all(keys: Array, entrant: Array) -> Array:
            parts = score(algorithm, task, state, field, keys, entrant)
            return _joined(parts, len(field.valid)).ravel()

        return contest(task, test_key, field, state.best, score_all, scan_on_host)

    def _in_parts(self, function: Callable[..., Any], count: int) -> Callable[..., list[Any]]:
        """`function(*arguments, start, size, batch_size)` for all parts of so many, at once."""
        size, starts = equal_parts(count, self._parts)
        program = _program(function, size=size, batch_size=self.batch_size)
        compiled: list[Any] = []

        def call(*arguments: Any) -> list[Any]:
            if not compiled:  # Here, since other threads do not see the caller's JAX contexts.
                compiled.append(program.lower(*arguments, starts[0]).compile())
                check_program(program, (*arguments, starts[0]), SMALLER, len(starts))
            one = functools.partial(_awaited, compiled[0], *arguments)
            others = self._pool.map(one, starts[1:])
            return [one(starts[0]), *others]

        return call


def parts_for(algorithm: Algorithm, task: Task, key: Array, state: State) -> int:
    """Into how many parts a generation's evaluations are worth cutting."""
    if not on_cpu() or _cores() == 1:
        return 1
    size = algorithm.population_size
    work = size * operations(_one_evaluation.trace(algorithm, task, key, state).jaxpr)
    return max(min(int(work / _OPERATIONS_A_PART), _cores(), size), 1)


@functools.cache
def _cores() -> int:
    from loky import cpu_count  # It knows a container's limit.

    return cpu_count()


def _awaited(function: Callable[..., Any], *arguments: Any) -> Any:
    """Programs run side by side only if their inputs are ready, and each has a thread waiting."""
    return jax.block_until_ready(function(*arguments))


@functools.cache
def _program(function: Callable[..., Any], donated: tuple[int, ...] = (), **sizes: Any) -> Any:
    sized = functools.partial(function, **sizes)
    return jax.jit(sized, donate_argnums=donated, compiler_options=compiler_options())


@jax.jit
def _begin(
    algorithm: Algorithm, task: Task, key: Array, state: State, target: Array, generations: Array
) -> tuple[Outcome, Array]:
    def row() -> Metrics:
        # Tracing the real evaluations for their shapes would take as long again.
        one = functools.partial(_one_evaluation, algorithm, task, key, state)
        evaluation = jax.vmap(one, axis_size=algorithm.population_size)()
        candidates, ready = asked(algorithm, task, key, state)
        return told(algorithm, task, key, ready, candidates, evaluation)[1]

    so_far = first_outcome(algorithm, task, target, state, jax.eval_shape(row))
    return so_far, goes_on(so_far, generations)


def _evaluated_part(*arguments: Any, size: int, batch_size: int | None) -> Evaluation:
    algorithm, task, key, state, candidates, start = arguments
    part = functools.partial(part_of, start=start, size=size)
    return evaluated(algorithm, task, key, state, candidates, batch_size, part)


def _told(
    algorithm: Algorithm,
    task: Task,
    key: Array,
    state: State,
    candidates: Any,
    parts: list[Evaluation],
    so_far: Outcome,
    target: Array,
    generations: Array,
) -> tuple[State, Outcome, Array]:
    evaluation = _joined(parts, algorithm.population_size)
    state, row = told(algorithm, task, key, state, candidates, evaluation)
    so_far = recorded(algorithm, task, target, state, so_far, row)
    return state, so_far, goes_on(so_far, generations)


def _scored_part(*arguments: Any, size: int, batch_size: int | None) -> Array:
    """A row for each entrant."""
    algorithm, task, state, field, keys, entrant, start = arguments
    repeats = repeats_of(task)
    keys, entrant = part_of((keys, entrant), start * repeats, size * repeats)
    return scores(algorithm, task, state, field, keys, entrant, batch_size).reshape(size, repeats)


@functools.partial(jax.jit, static_argnums=1)
def _joined(parts: list[Any], count: int) -> Any:
    return joined(concatenate(*parts), count, len(parts))


@jax.jit
def _one_evaluation(algorithm: Algorithm, task: Task, key: Array, state: State) -> Evaluation:
    candidates = jax.eval_shape(asked, algorithm, task, key, state)[0]
    candidate = jax.tree.map(lambda like: jnp.zeros(like.shape[1:], like.dtype), candidates)
    shared = shared_task(task, Keys.of(key, state.generation), state)
    return checked_evaluation(shared.evaluate(key, developed(algorithm, task, state, candidate)))
