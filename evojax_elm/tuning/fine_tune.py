"""Improving one evolved network by gradients."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.encoding import Encoding
from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.network import Network
from evojax_elm.core.random import checked_key, fast_key, split
from evojax_elm.core.settings import Positive, Size, checked
from evojax_elm.core.spec import check_sizes
from evojax_elm.core.task import Task
from evojax_elm.core.trees import select
from evojax_elm.encodings.graph import Graph, GraphGenome
from evojax_elm.engine.result import Best, Result
from evojax_elm.tasks.control import Control
from evojax_elm.tuning.descent import checked_optimizer, descend, numbers, transformation
from evojax_elm.tuning.policy_gradient import PolicyGradient

_STEPS_A_TEST, _EPISODES_A_TEST, _EPISODES_AT_THE_END = 10, 64, 256


class Tuned(Best):
    """The best genome that `fine_tune` met.

    Attributes:
        fitness, fitness_before: Scores; on a noisy task, means of the same fresh episodes.
        history: The score at the start, and after every tenth step.
    """

    fitness_before: Array
    history: Array


def fine_tune(
    evolved: Any,
    task: Task,
    key: Array,
    *,
    encoding: Encoding | None = None,
    steps: int = 200,
    learning_rate: float = 0.01,
    optimizer: Any = None,
    policy_gradient: PolicyGradient | None = None,
) -> Tuned:
    """The genome with other weights and biases: the best of every tenth step's, or its own.

    A control task is trained by policy gradient. Any other task's fitness is differentiated.

    Args:
        evolved: A result, its `best`, or a genome.
        encoding: The algorithm's, unless the genome is a plain graph.
        steps: Rounded up to tens.
        optimizer: From a learning rate to an Optax transformation, or one as it is; by default
            `optax.adam`.
    """
    evolved = evolved.best if isinstance(evolved, Result) else evolved
    genome, state = (
        (evolved.genome, evolved.task_state) if isinstance(evolved, Best) else (evolved, None)
    )
    encoding = checked("encoding", Encoding | None, encoding)
    _check(genome, state, checked("task", Task, task), encoding)
    optimizer = checked_optimizer(optimizer)
    method = checked("policy_gradient", PolicyGradient | None, policy_gradient) or PolicyGradient()
    rounds = -(-checked("steps", Size, steps) // _STEPS_A_TEST)
    rate = checked("learning_rate", Positive, learning_rate)
    arguments = encoding or Graph(), task, method, state, genome, fast_key(checked_key(key)), rate
    return jax.block_until_ready(_tuned(*arguments, rounds=rounds, optimizer=optimizer))


def _check(genome: Any, task_state: Any, task: Task, encoding: Encoding | None) -> None:
    if task.on_host:
        raise ConfigurationError(
            f"{task.label} runs on the host, and fine_tune needs a task in JAX; polish the graph "
            "with an evolution strategy and ex.graph.Weights"
        )
    if encoding is None and not isinstance(genome, GraphGenome):
        raise ConfigurationError("the genome is no graph; pass the algorithm's encoding= too")
    (encoding := encoding or Graph()).check_spec(task.spec, task.label)
    if isinstance(encoding, Graph):
        if not isinstance(genome, GraphGenome) or genome.nodes.mask.ndim != 1:
            raise ConfigurationError("fine_tune takes one graph; pass result.best")
        check_sizes("the graph", genome.signature.sizes, encoding.signature(task.spec), task.label)  # type: ignore[arg-type]
    if (task_state is None) != (task.initial_state() is None):
        raise ConfigurationError(
            "a genome needs the task state that it evolved under, such as observation statistics; "
            "pass result.best, and a task that normalizes as that run's did"
        )


@functools.partial(jax.jit, static_argnames=("rounds", "optimizer"))
def _tuned(
    encoding: Encoding,
    task: Task,
    method: PolicyGradient,
    task_state: Any,
    genome: Any,
    key: Array,
    learning_rate: Array,
    rounds: int,
    optimizer: Any,
) -> Tuned:
    training_key, test_key, last_key = split(key, 3)
    task, optimizer = task.bind(task_state), transformation(optimizer, learning_rate)

    def phenotype(genome: Any) -> Network:
        return task.adapt(task_state, encoding.develop(genome, task.spec))

    def loss(key: Array, genome: Any) -> Array:
        if isinstance(task, Control):
            return method.loss(task, key, phenotype(genome))
        shared_key, own_key = split(key)
        return -task.share(shared_key).evaluate(own_key, phenotype(genome)).fitness

    def score(key: Array, genome: Any, episodes: int) -> Array:
        keys, network = split(key, episodes if task.noisy else 1), phenotype(genome)
        return jax.vmap(lambda key: task.score(key, network).fitness)(keys).mean()

    def one_round(carry: Any, number: Array) -> tuple[Any, Array]:
        """The score comes first, so that the genome as it was given competes too."""
        current, state, best, record = carry
        now = score(test_key, current, _EPISODES_A_TEST)
        best, record = select(now > record, (current, now), (best, record))
        onwards = functools.partial(descend, loss, optimizer, keys[number])
        moved = jax.lax.cond(number < rounds, onwards, lambda *same: same, current, state)
        return (*moved, best, record), now

    keys = split(training_key, (rounds + 1) * _STEPS_A_TEST).reshape(-1, _STEPS_A_TEST)
    start = genome, optimizer.init(numbers(genome)), genome, jnp.asarray(-jnp.inf, float)
    (*_, best, _), history = jax.lax.scan(one_round, start, jnp.arange(rounds + 1))
    both = jax.tree.map(lambda *pair: jnp.stack(pair), genome, best)
    before, after = jax.lax.map(lambda each: score(last_key, each, _EPISODES_AT_THE_END), both)
    return Tuned(
        fitness=after,
        genome=best,
        phenotype=phenotype(best),
        task_state=task_state,
        fitness_before=before,
        history=history,
    )
