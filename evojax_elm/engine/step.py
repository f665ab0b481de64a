"""One generation, as a pure function."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.algorithm import Algorithm
from evojax_elm.core.batches import batch_for
from evojax_elm.core.encoding import Metrics
from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.evaluation import Evaluation
from evojax_elm.core.lanes import across_lanes
from evojax_elm.core.memory import check_fits
from evojax_elm.core.random import checked_key, fast_key, split
from evojax_elm.core.settings import Size, checked
from evojax_elm.core.task import Task
from evojax_elm.core.trees import cast_like, leading_size, select, strongly_typed, take, total_bytes
from evojax_elm.engine.checks import check_same_kind, checked_arguments, refuse_host_work
from evojax_elm.engine.evaluate import evaluate_all
from evojax_elm.engine.keys import Keys, first_key
from evojax_elm.engine.result import Result
from evojax_elm.engine.scoring import better, needs_test, test_is_due, tested_best, top
from evojax_elm.engine.state import Scored, State, carried_to, fingerprint, genome_shapes
from evojax_elm.engine.store.code import adopted, restructured

SMALLER = "lower population_size, the size of a genome, or batch_size"
_BYTES_AN_INDIVIDUAL = 32  # At the least, for its key and its evaluation.

_fingerprint = jax.jit(fingerprint)


def init(algorithm: Algorithm, task: Task, key: Array) -> State:
    """The state before the first generation, for `step`."""
    return starting_state(*checked_arguments(algorithm, task, key), None)


def starting_state(algorithm: Algorithm, task: Task, key: Array, given: Any) -> State:
    """A fresh state, or `given`: a result, its state, or the algorithm's own state."""
    given = given.state if isinstance(given, Result) else given
    size = algorithm.population_size
    check_fits(f"a population of {size:,}", _BYTES_AN_INDIVIDUAL * size, "lower population_size")
    fresh = _init.eval_shape(algorithm, task, key, None)
    if given is None:
        what = f"the state of {type(algorithm).__name__}"
        check_fits(what, total_bytes(fresh), "lower population_size or the size of a genome")
        return _init(algorithm, task, key, None)
    if not isinstance(given, State):
        given = adopted(given, fresh.algorithm_state)
        check_same_kind(given, fresh.algorithm_state)
        given = _init(algorithm, task, key, given)
    given = adopted(given, fresh)
    check_same_kind(
        (given.algorithm_state, given.task_state, given.contenders),
        (fresh.algorithm_state, fresh.task_state, fresh.contenders),
    )
    return carried_to(task, strongly_typed(given))


def resumed_state(algorithm: Algorithm, task: Task, key: Array, stored: State) -> State:
    """A checkpoint's state, for the run that the directory has found to be the same."""
    state = restructured(stored, _init.eval_shape(algorithm, task, key, None))
    return starting_state(algorithm, task, key, state.replace(task_fingerprint=_fingerprint(task)))


def step(
    algorithm: Algorithm, task: Task, key: Array, state: State, *, batch_size: int | None = None
) -> tuple[State, Metrics]:
    """Ask, evaluate and tell once. Returns the new state and one row of the history.

    The generation's number is folded into the key, so every call may be given the same one.
    """
    if not isinstance(state, State):
        raise ConfigurationError(
            f"step cannot start from a {type(state).__name__}; use evojax_elm.init(algorithm, "
            "task, key), or the state of a result"
        )
    refuse_host_work(algorithm)
    algorithm = checked("algorithm", Algorithm, algorithm).for_spec(
        checked("task", Task, task).spec
    )
    batch_size = checked("batch_size", Size | None, batch_size)
    return advance(algorithm, task, fast_key(checked_key(key)), carried_to(task, state), batch_size)


@functools.partial(jax.jit, static_argnames="batch_size")
def advance(
    algorithm: Algorithm, task: Task, key: Array, state: State, batch_size: int | None
) -> tuple[State, Metrics]:
    """A generation, and the test of its contenders if one is due."""
    state, row = train(algorithm, task, key, state, batch_size)
    if not needs_test(task):
        return state, row
    test = functools.partial(tested_best, algorithm, task, key, state, batch_size)
    # Under `vmap`, a condition that differs between runs would have both branches computed.
    due = test_is_due(algorithm, task, state)
    best = select(due, jax.lax.cond(across_lanes(due), test, lambda: state.best), state.best)
    return state.replace(best=best), row | {"score": best.score}


@functools.partial(jax.jit, static_argnames="batch_size")
def train(
    algorithm: Algorithm, task: Task, key: Array, state: State, batch_size: int | None
) -> tuple[State, Metrics]:
    """A generation, up to naming the contenders where they need a test."""
    candidates, state = asked(algorithm, task, key, state)
    evaluation = evaluated(algorithm, task, key, state, candidates, batch_size)
    return told(algorithm, task, key, state, candidates, evaluation)


def evaluated(
    algorithm: Algorithm,
    task: Task,
    key: Array,
    state: State,
    candidates: Any,
    batch_size: int | None,
    part: Callable[[Any], Any] = lambda everyone: everyone,
) -> Evaluation:
    """Of all the candidates, or of those that `part` takes from the leading axis."""
    keys = Keys.of(key, state.generation)
    shared = shared_task(task, keys, state)
    own_keys, candidates = part((split(keys.own, algorithm.population_size), candidates))
    return evaluate_all(
        lambda key, candidate: shared.evaluate(key, developed(algorithm, task, state, candidate)),
        own_keys,
        candidates,
        batch_size or default_batch(algorithm, task, state),
        task.in_lanes,
    )


def default_batch(algorithm: Algorithm, task: Task, state: State) -> int:
    """How many individuals a device evaluates at once in training."""
    return batch_for(algorithm.footprint(state.algorithm_state) + task.footprint)


def asked(algorithm: Algorithm, task: Task, key: Array, state: State) -> tuple[Any, State]:
    """The part of a generation before its evaluations."""
    keys = Keys.of(key, state.generation)
    shared = shared_task(task, keys, state)
    consulted = algorithm.consult(
        jax.random.fold_in(keys.own, 1),
        state.algorithm_state,
        lambda key, phenotype: shared.evaluate(key, task.adapt(state.task_state, phenotype)),
    )
    candidates, algorithm_state = algorithm.ask(keys.ask, consulted)
    _check_population(algorithm, candidates)
    return candidates, cast_like(state.replace(algorithm_state=algorithm_state), state)


def shared_task[AnyTask: Task](task: AnyTask, keys: Keys, state: State) -> AnyTask:
    """The task as all the individuals of a generation meet it."""
    return task.bind(state.task_state).share(keys.shared)


def developed(algorithm: Algorithm, task: Task, state: State, candidate: Any) -> Any:
    return task.adapt(state.task_state, algorithm.develop(state.algorithm_state, candidate))


def told(
    algorithm: Algorithm,
    task: Task,
    key: Array,
    state: State,
    candidates: Any,
    evaluation: Evaluation,
) -> tuple[State, Metrics]:
    """The part of a generation after its evaluations."""
    keys, evaluation = Keys.of(key, state.generation), algorithm.screen(candidates, evaluation)
    learnt, diagnostics = algorithm.tell(keys.tell, state.algorithm_state, candidates, evaluation)
    leaders = top(algorithm, state, candidates, evaluation, _contenders(algorithm, task))
    new = state.replace(
        generation=state.generation + 1,
        algorithm_state=learnt,
        task_state=task.next_state(state.task_state, evaluation),
    )
    if needs_test(task):
        new = new.replace(contenders=leaders)
    elif verdict := algorithm.verdict(learnt):
        new = new.replace(best=Scored.of(*verdict, state.task_state))
    else:
        new = new.replace(best=better(state.best, take(leaders, 0)))
    return cast_like(new, state), {**_summary(evaluation), "score": new.best.score, **diagnostics}


@jax.jit
def _init(algorithm: Algorithm, task: Task, key: Array, algorithm_state: Any) -> State:
    if algorithm_state is None:
        algorithm_state = algorithm.init(first_key(fast_key(key)), task.spec)
    algorithm_state = strongly_typed(algorithm_state)
    shapes = genome_shapes(algorithm, algorithm_state)

    def nobody(*count: int) -> Scored:
        genome = jax.tree.map(lambda like: jnp.zeros(count + like.shape, like.dtype), shapes)
        return Scored.of(genome, jnp.full(count, -jnp.inf), task.initial_state())

    state = State(
        generation=jnp.int32(0),
        algorithm_state=algorithm_state,
        task_state=task.initial_state(),
        best=nobody(),
        contenders=nobody(_contenders(algorithm, task)) if needs_test(task) else None,
        task_fingerprint=fingerprint(task),
    )
    return strongly_typed(state)


def _contenders(algorithm: Algorithm, task: Task) -> int:
    return min(task.scoring.contenders, algorithm.population_size) if needs_test(task) else 1


def _summary(evaluation: Evaluation) -> Metrics:
    valid = evaluation.valid.sum()
    # Dividing first keeps the sum of very large numbers finite.
    mean = (jnp.where(evaluation.valid, evaluation.fitness, 0) / jnp.maximum(valid, 1)).sum()
    best = evaluation.fitness.max()
    return {
        "best_fitness": best,
        "mean_fitness": jnp.minimum(mean, best),
        "invalid": len(evaluation.valid) - valid,
        "steps": evaluation.steps.sum(dtype=float),
    }


def _check_population(algorithm: Algorithm, candidates: Any) -> None:
    if (count := leading_size(candidates)) != algorithm.population_size:
        raise ConfigurationError(
            f"{type(algorithm).__name__}.ask gave {count} candidates, but population_size is "
            f"{algorithm.population_size}; give one for each, along the leading axis"
        )
