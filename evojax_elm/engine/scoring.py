"""Deciding which genome is best. A lucky episode is not a result."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.algorithm import Algorithm
from evojax_elm.core.batches import batch_for, map_in_batches
from evojax_elm.core.evaluation import Evaluation, mean_fitness
from evojax_elm.core.random import split
from evojax_elm.core.sharing import split_up
from evojax_elm.core.task import Task
from evojax_elm.core.trees import concatenate, leading_size, select, take, total_size
from evojax_elm.engine.evaluate import evaluate_all
from evojax_elm.engine.keys import Keys
from evojax_elm.engine.state import Scored, State

USUAL_INTERVAL = 10

ScoreAll = Callable[[Array, Array], Array]
"""Keys, and for each the index of an entrant, to scores. An entrant's repeats lie together."""


def needs_test(task: Task) -> bool:
    """Whether training fitness is too weak a basis for `best`."""
    return task.noisy or task.proxy


def interval(algorithm: Algorithm, task: Task) -> int:
    """Generations between tests."""
    # The best so far and a nominee enter too, and a noisy task has two rounds.
    entrants = min(task.scoring.contenders, algorithm.population_size) + 2
    episodes = entrants * repeats_of(task) * (1 + task.noisy)
    usual_training = USUAL_INTERVAL * algorithm.population_size
    return task.scoring.every or USUAL_INTERVAL * math.ceil(2 * episodes / usual_training)


def test_is_due(
    algorithm: Algorithm, task: Task, state: State, target: Array | float = jnp.inf
) -> Array:
    """Whether the last generation is tested: on schedule, for a first best, or for a target."""
    if state.contenders is None:
        return jnp.asarray(False)
    on_schedule = state.generation % interval(algorithm, task) == 0
    return on_schedule | ~state.best.valid | (state.contenders.score[0] >= target)


def top(
    algorithm: Algorithm, state: State, candidates: Any, evaluation: Evaluation, count: int
) -> Scored:
    """The genomes of the `count` fittest candidates, from the state that `ask` left."""
    fitness, index = jax.lax.top_k(evaluation.fitness, count)
    genome = jax.vmap(functools.partial(algorithm.genome, state.algorithm_state))
    return Scored.of(genome(take(candidates, index)), fitness, state.task_state)


def better(best: Scored, challenger: Scored) -> Scored:
    return select(challenger.score > best.score, challenger, best)


def phenotype_of(algorithm: Algorithm, task: Task, state: State, entry: Scored) -> Any:
    return task.adapt(entry.task_state, algorithm.phenotype(state.algorithm_state, entry.genome))


def tested_best(
    algorithm: Algorithm, task: Task, key: Array, state: State, batch_size: int | None
) -> Scored:
    """The best of the contenders, the algorithm's nominees and the best so far, by `task.score`."""
    field, test_key = entrants(algorithm, task, key, state)
    score_all = functools.partial(scores, algorithm, task, state, field, batch_size=batch_size)
    return contest(task, test_key, field, state.best, score_all, jax.lax.scan)


def scores(
    algorithm: Algorithm,
    task: Task,
    state: State,
    field: Scored,
    keys: Array,
    entrant: Array,
    batch_size: int | None,
) -> Array:
    """A `ScoreAll`, once all else is given."""

    def score(key: Array, index: Array) -> Evaluation:
        entry = take(field, index)
        return task.bind(entry.task_state).score(key, phenotype_of(algorithm, task, state, entry))

    size = total_size(state.best.genome) if algorithm.footprint(state.algorithm_state) else 0
    at_once, repeats = batch_size or batch_for(size + task.footprint), repeats_of(task)
    if batch_size or task.footprint or at_once >= len(field.valid) * repeats:
        return evaluate_all(score, keys, entrant, at_once, task.in_lanes).fitness
    # A large network is built once for all its episodes, whose steps then share products.
    episodes = jax.vmap(jax.vmap(lambda key, index: score(key, index).fitness, (0, None)))
    groups = keys.reshape(-1, repeats), entrant[::repeats]
    batched = functools.partial(map_in_batches, lambda group: episodes(*group))
    return split_up(lambda part: batched(part, at_once), groups).ravel()


def repeats_of(task: Task) -> int:
    return task.scoring.repeats if task.noisy else 1


@jax.jit
def entrants(algorithm: Algorithm, task: Task, key: Array, state: State) -> tuple[Scored, Array]:
    """Whom to test after the last generation, and the key of that test."""
    assert state.contenders is not None
    field, keys = state.contenders, Keys.of(key, state.generation - 1)
    if (nominees := algorithm.nominees(keys.nominate, state.algorithm_state)) is not None:
        unknown = jnp.zeros(leading_size(nominees))
        field = concatenate(field, Scored.of(nominees, unknown, state.task_state))
    return concatenate(take(state.best, None), field) if task.noisy else field, keys.test


def contest(
    task: Task, key: Array, field: Scored, best: Scored, score_all: ScoreAll, scan: Any
) -> Scored:
    """The new best. `scan` is `lax.scan`, or a loop like it where `score_all` runs on the host.

    On a noisy task, one round on common episodes picks the winner, and a second, all the winner's,
    measures it. The highest of several noisy means is too high to serve as the winner's score.
    """
    if not task.noisy:
        count = len(field.valid)
        everyone = jnp.arange(count, dtype=jnp.int32)
        return _highest(field, best, score_all(split(key, count), everyone))

    # Both rounds have one shape, so the task compiles once.
    def one_round(entrant: Array, keys: Array) -> tuple[Array, Array]:
        return _judged(field.valid, entrant, score_all(keys, entrant))

    entrant, means = scan(one_round, *_rounds(key, len(field.valid), task.scoring.repeats))
    return _winner(field, best, entrant, means)


# These are compiled for the sake of a contest on the host.
@jax.jit
def _highest(field: Scored, best: Scored, scores: Array) -> Scored:
    scores = jnp.where(field.valid, scores, -jnp.inf)
    return better(best, take(field.with_score(scores), scores.argmax()))


@functools.partial(jax.jit, static_argnums=(1, 2))
def _rounds(key: Array, count: int, repeats: int) -> tuple[Array, Array]:
    """The first round's entrants, and the keys of both."""
    choosing_key, measuring_key = split(key)
    common = jnp.tile(split(choosing_key, repeats), count)
    everyone = jnp.repeat(jnp.arange(count, dtype=jnp.int32), repeats)
    return everyone, jnp.stack([common, split(measuring_key, count * repeats)])


@jax.jit
def _judged(valid: Array, entrant: Array, scores: Array) -> tuple[Array, Array]:
    """The next round's entrants, who are all this one's winner; and the mean of all scores."""
    scores = jnp.where(valid[entrant], scores, -jnp.inf)
    winner = _mean_of_valid(scores.reshape(len(valid), -1)).argmax() * (len(scores) // len(valid))
    return jnp.full_like(entrant, entrant[winner]), _mean_of_valid(scores)


@jax.jit
def _winner(field: Scored, best: Scored, entrant: Array, means: Array) -> Scored:
    winner = take(field, entrant[0]).with_score(means[1])
    return select(winner.valid, winner, best)


def _mean_of_valid(scores: Array) -> Array:
    """The mean over the last axis, where an invalid episode counts as the worst of all valid ones.

    One failure in a hundred episodes then costs a contender something, but not its whole score.
    """
    valid = jnp.isfinite(scores)
    worst = jnp.where(valid, scores, jnp.inf).min()
    return jnp.where(valid.any(-1), mean_fitness(jnp.where(valid, scores, worst)), -jnp.inf)
