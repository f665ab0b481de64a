"""What the drivers carry from one generation to the next."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.algorithm import Algorithm
from evojax_elm.core.evaluation import storable
from evojax_elm.core.random import fast_key, without_key_type
from evojax_elm.core.struct import Struct, static
from evojax_elm.core.task import Task
from evojax_elm.core.trees import pad_to, take
from evojax_elm.engine.store.checksum import checksum


class Scored(Struct):
    """A genome with its fitness, or several along a leading axis. Invalid ones fill a place.

    `task_state` is the one that it was scored under, such as the observation statistics it needs.
    """

    genome: Any
    task_state: Any
    fitness: Array  # always finite
    valid: Array

    @classmethod
    def of(cls, genome: Any, fitness: Array, task_state: Any) -> Scored:
        """Several genomes share the one `task_state`."""
        each = jax.tree.map(lambda x: jnp.broadcast_to(x, fitness.shape + jnp.shape(x)), task_state)
        unscored = cls(genome=genome, task_state=each, fitness=fitness, valid=jnp.asarray(False))
        return unscored.with_score(fitness)

    def with_score(self, score: Array) -> Scored:
        return self.replace(fitness=storable(score), valid=jnp.isfinite(score))

    @property
    def score(self) -> Array:
        """The fitness, or −∞ where invalid."""
        return jnp.where(self.valid, self.fitness, -jnp.inf)


class State(Struct):
    """The whole state of a run. Fields of the algorithm's own state can be read from it directly.

    Attributes:
        generation: Generations completed, over all the calls that led here.
        best: The best genome by score.
        contenders: The last generation's top candidates, where they need a separate test.
        task_fingerprint: Tells which task `best` was scored on.
        host_state: What a `HostAlgorithm` keeps that is no array. Compiled code never sees it.
    """

    generation: Array
    algorithm_state: Any
    task_state: Any
    best: Scored
    contenders: Scored | None
    task_fingerprint: Array
    host_state: Any = static(None)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or "algorithm_state" not in self.__dict__:
            raise AttributeError(name)
        is_hosts = hasattr(self.host_state, name) and not hasattr(self.algorithm_state, name)
        return getattr(self.host_state if is_hosts else self.algorithm_state, name)


def fingerprint(task: Task) -> Array:
    """A checksum of a task's kind, sizes, functions and numbers, the same in every process."""
    return checksum_of_leaves(task) + jnp.uint32(_checksum_of_structure(jax.tree.structure(task)))


# The first sight counts, since a function may hold a list that it appends to.
@functools.lru_cache(1024)
def _checksum_of_structure(structure: Any) -> int:
    def outline(part: Any) -> list[Any]:
        return [part.node_data(), *map(outline, part.children())]

    return int(checksum(outline(structure))[:8], 16)


def checksum_of_leaves(tree: Any) -> Array:
    total = jnp.uint32(0)
    for leaf in jax.tree.leaves(tree):
        numbers = jnp.asarray(without_key_type(leaf), jnp.float32).ravel()
        bits = jax.lax.bitcast_convert_type(numbers, jnp.uint32)
        weights = 2 * jnp.arange(len(bits), dtype=jnp.uint32) + 1
        total = 31 * total + ((bits ^ (bits >> 16)) * weights).sum(dtype=jnp.uint32)
    return total


@jax.jit
def carried_to(task: Task, state: State) -> State:
    """The state for going on with `task`. A score from another task means nothing there.

    All buffers are new, so donating this state does not delete the one that was given.
    """
    state, now = jax.tree.map(jnp.copy, state), fingerprint(task)
    best = state.best.replace(valid=state.best.valid & (state.task_fingerprint == now))
    return state.replace(best=best, task_fingerprint=now)


def genome_shapes(algorithm: Algorithm, algorithm_state: Any) -> Any:
    """The shapes and dtypes of one genome, found without computing any."""
    return _one_genome.eval_shape(algorithm, algorithm_state)


def grown(algorithm: Algorithm, state: State) -> State:
    """The state with more room, in the algorithm's population and in the genomes kept beside it."""
    algorithm_state = algorithm.grow(state.algorithm_state)
    shapes = genome_shapes(algorithm, algorithm_state)

    def padded(kept: Scored) -> Scored:
        genome = jax.tree.map(lambda leaf, like: pad_to(leaf, like.shape), kept.genome, shapes)
        return kept.replace(genome=genome)

    return state.replace(
        algorithm_state=algorithm_state,
        best=padded(state.best),
        contenders=state.contenders and padded(state.contenders),
    )


@jax.jit
def _one_genome(algorithm: Algorithm, algorithm_state: Any) -> Any:
    candidates, algorithm_state = algorithm.ask(fast_key(jax.random.key(0)), algorithm_state)
    return algorithm.genome(algorithm_state, take(candidates, 0))
