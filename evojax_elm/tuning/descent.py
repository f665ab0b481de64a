"""Steps of an Optax optimiser on one genome."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.trees import select
from evojax_elm.encodings.graph import GraphGenome

Loss = Callable[[Array, Any], Array]
"""A key and a genome to a number."""


def checked_optimizer(optimizer: Any) -> Any:
    import optax  # Too slow to load for those who never need it.

    if optimizer is None:
        return optax.adam
    if not (callable(optimizer) or isinstance(optimizer, optax.GradientTransformation)):
        raise ConfigurationError(f"optimizer is {optimizer!r}; pass one such as optax.adam")
    return optimizer


def transformation(optimizer: Any, learning_rate: Array) -> Any:
    return optimizer(learning_rate) if callable(optimizer) else optimizer


def numbers(genome: Any) -> Any:
    """What is trained: a graph's weights and biases, or all of any other genome."""
    if isinstance(genome, GraphGenome):
        return genome.connections.weight, genome.nodes.bias
    return genome


def with_numbers(genome: Any, trained: Any) -> Any:
    if not isinstance(genome, GraphGenome):
        return trained
    links, nodes = genome.connections, genome.nodes
    return genome.replace(
        connections=links.replace(weight=jnp.where(links.enabled, trained[0], links.weight)),
        nodes=nodes.replace(bias=jnp.where(nodes.mask, trained[1], 0)),
    )


def descend(loss: Loss, optimizer: Any, keys: Array, genome: Any, state: Any) -> tuple[Any, Any]:
    """One step for each key. Gives the genome and the optimiser's state."""
    import optax

    def step(carry: tuple[Any, Any], key: Array) -> tuple[tuple[Any, Any], None]:
        trained, state = carry
        gradient = jax.grad(lambda each: loss(key, with_numbers(genome, each)))(trained)
        # An activation that a node does not use can still give its gradient a NaN.
        gradient = jax.tree.map(lambda x: jnp.where(jnp.isfinite(x), x, 0), gradient)
        change, state = optimizer.update(gradient, state, trained)
        moved = optax.apply_updates(trained, change)
        is_finite = jnp.isfinite(sum(leaf.sum() for leaf in jax.tree.leaves(moved)))
        return select(is_finite, (moved, state), carry), None

    (trained, state), _ = jax.lax.scan(step, (numbers(genome), state), keys)
    return with_numbers(genome, trained), state
