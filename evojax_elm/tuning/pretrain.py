"""A first generation that already behaves in given, or in different, ways."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.core.batches import batch_for, map_in_batches
from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.random import split
from evojax_elm.core.settings import Positive, Size, checked
from evojax_elm.core.spec import NetworkSpec, checked_rows
from evojax_elm.core.task import Task
from evojax_elm.core.trees import take, total_size
from evojax_elm.encodings.graph import GraphGenome
from evojax_elm.engine.checks import checked_arguments
from evojax_elm.neat import NEAT
from evojax_elm.tuning.descent import checked_optimizer, descend, numbers, transformation

_RANDOM_TARGETS = {"sigmoid": (0.1, 0.9), "tanh": (-0.8, 0.8), "identity": (-1.0, 1.0)}


def pretrain(
    neat: NEAT,
    task: Task,
    key: Array,
    *,
    inputs: Any,
    targets: Any = None,
    steps: int = 200,
    learning_rate: float = 0.05,
    optimizer: Any = None,
) -> NEAT:
    """The same NEAT, whose first generation is fitted to `targets` by least squares.

    Args:
        inputs: [rows, inputs].
        targets: [rows, outputs] for all, or [population, rows, outputs]. By default each genome
            has random ones of its own, so that the population answers in different ways.
    """
    if not isinstance(neat, NEAT):
        raise ConfigurationError(f"pretrain takes a NEAT, not a {type(neat).__name__}; pass one")
    key, spec = checked_arguments(neat, task, key)[2], task.spec
    assert isinstance(spec, NetworkSpec)
    optimizer = checked_optimizer(optimizer)
    first_key, target_key = split(key)
    inputs = _table("inputs", inputs, None, spec.inputs)
    shape = neat.population_size, len(inputs), spec.outputs
    if targets is None:
        low, high = _RANDOM_TARGETS[spec.squash]
        targets = jax.random.uniform(target_key, shape, minval=low, maxval=high)
    else:
        targets = np.broadcast_to(_table("targets", targets, *shape[1:], shape[0]), shape)
    population = neat.init(first_key, spec).population
    rate = checked("learning_rate", Positive, learning_rate)
    schedule = split(key, checked("steps", Size, steps))
    fitted = _fitted(neat.encoding, spec, population, inputs, targets, schedule, rate, optimizer)
    return neat.replace(seeds=fitted)


@functools.partial(jax.jit, static_argnames="optimizer")
def _fitted(
    encoding: Any,
    spec: NetworkSpec,
    population: GraphGenome,
    inputs: Array,
    targets: Array,
    keys: Array,
    learning_rate: Array,
    optimizer: Any,
) -> GraphGenome:
    optimizer = transformation(optimizer, learning_rate)

    def one(genome: GraphGenome, wanted: Array) -> GraphGenome:
        def loss(_: Array, genome: GraphGenome) -> Array:
            return jnp.mean((encoding.develop(genome, spec).respond(inputs) - wanted) ** 2)

        return descend(loss, optimizer, keys, genome, optimizer.init(numbers(genome)))[0]

    at_once = batch_for(total_size(take(population, 0)) + encoding.footprint(spec))
    return map_in_batches(lambda part: jax.vmap(one)(*part), (population, targets), at_once)


def _table(name: str, values: Any, rows: int | None, columns: int, groups: int = 0) -> np.ndarray:
    table = checked_rows(name, values)
    shape = rows or len(table), columns
    if table.shape not in (shape, (groups, *shape)):
        wanted = f"[{rows or 'rows'}, {columns}]" + f" or {[groups, *shape]}" * bool(groups)
        raise ConfigurationError(f"{name} has shape {table.shape}; give {wanted}")
    return table
