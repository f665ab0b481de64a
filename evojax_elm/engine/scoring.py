"""Deciding which genome is best. A lucky episode is not a result."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.algorithm import Algorithm
from evojax_elm.core.evaluation import Evaluation, mean_fitness
from evojax_elm.core.random import split
from evojax_elm.core.task import Task
from evojax_elm.core.trees import concatenate, leading_size, select, take
from evojax_elm.engine.evaluate import evaluate_all
from evojax_elm.engine.keys import Keys
from evojax_elm.engine.state import Scored, State


def needs_test(task: Task) -> bool:
    """Whether training fitness is too weak a basis for `best`."""
    return task.noisy or task.proxy


def test_is_due(task: Task, state: State, target: Array | float = jnp.inf) -> Array:
    """Whether the last generation is tested: on schedule, for a first best, or for a target."""
    if state.contenders is None:
        return jnp.asarray(False)
    on_schedule = (state.generation - 1) % task.scoring.every == 0
    return on_schedule | ~state.best.valid | (state.contenders.score[0] >= target)


def top(
    algorithm: Algorithm, algorithm_state: Any, candidates: Any, evaluation: Evaluation, count: int
) -> Scored:
    """The genomes of the `count` fittest candidates."""
    fitness, index = jax.lax.top_k(evaluation.fitness, count)
    genomes = jax.vmap(functools.partial(algorithm.genome, algorithm_state))(
        take(candidates, index)
    )
    return Scored.of(genomes, fitness)


def better(best: Scored, challenger: Scored) -> Scored:
    return select(challenger.score > best.score, challenger, best)


def tested_best(
    algorithm: Algorithm, task: Task, key: Array, state: State, batch_size: int | None
) -> Scored:
    """The best of the contenders, the algorithm's nominees and the best so far, by `task.score`."""
    assert state.contenders is not None
    task, keys = task.bind(state.task_state), Keys.of(key, state.generation - 1)
    field = state.contenders
    if (nominees := algorithm.nominees(keys.nominate, state.algorithm_state)) is not None:
        field = concatenate(field, Scored.of(nominees, jnp.zeros(leading_size(nominees))))

    def score(keys: Array, genomes: Any) -> Array:
        phenotype = functools.partial(algorithm.phenotype, state.algorithm_state)
        return evaluate_all(task.score, phenotype, keys, genomes, batch_size).fitness

    if task.noisy:
        field = concatenate(take(state.best, None), field)
        return _winner_on_fresh_episodes(score, keys.test, field, task.scoring.repeats, state.best)
    scores = score(split(keys.test, len(field.valid)), field.genome)
    field = Scored.of(field.genome, jnp.where(field.valid, scores, -jnp.inf))
    return better(state.best, take(field, field.score.argmax()))


def _winner_on_fresh_episodes(
    score: Any, key: Array, field: Scored, repeats: int, fallback: Scored
) -> Scored:
    """One round on common episodes picks the winner; a second, all the winner's, measures it.

    The highest of several noisy means is too high, so it cannot serve as the winner's score.
    """
    count = len(field.valid)
    entrant = jnp.repeat(jnp.arange(count, dtype=jnp.int32), repeats)
    choosing_key, measuring_key = split(key)
    common = jnp.tile(split(choosing_key, repeats), count)
    rounds = jnp.stack([common, split(measuring_key, count * repeats)])

    # Both rounds have one shape, so the task compiles once.
    def one_round(entrant: Array, keys: Array) -> tuple[Array, Array]:
        scores = jnp.where(field.valid[entrant], score(keys, take(field.genome, entrant)), -jnp.inf)
        winner = entrant[_mean_of_valid(scores.reshape(count, repeats)).argmax() * repeats]
        return jnp.full_like(entrant, winner), _mean_of_valid(scores)

    entrant, means = jax.lax.scan(one_round, entrant, rounds)
    winner = Scored.of(take(field.genome, entrant[0]), means[1])
    return select(winner.valid, winner, fallback)


def _mean_of_valid(scores: Array) -> Array:
    """The mean over the last axis, where an invalid episode counts as the worst of all valid ones.

    One failure in a hundred episodes then costs a contender something, but not its whole score.
    """
    valid = jnp.isfinite(scores)
    worst = jnp.where(valid, scores, jnp.inf).min()
    return jnp.where(valid.any(-1), mean_fitness(jnp.where(valid, scores, worst)), -jnp.inf)
