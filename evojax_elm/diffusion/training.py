"""Fitting a model to data, and the gradient descent that adjoint matching shares."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.progress import tracked
from evojax_elm.core.random import checked_key, fast_key, normal_from, split, uniform
from evojax_elm.core.settings import Positive, Size, checked
from evojax_elm.diffusion.conditioning import Conditioning
from evojax_elm.diffusion.models import Model

_SAMPLES_A_TIME = 8  # What depends on the time alone is then computed once for them all.
_MARGIN = 1e-3  # At the ends of a path, some targets are infinite.

Loss = Callable[..., tuple[Array, Array]]
"""`(params, key, *arguments, batch_size=)` to the loss, and the figure to report."""


def train(
    model: Model,
    key: Array,
    data: Any,
    *,
    steps: int = 2000,
    batch_size: int = 256,
    learning_rate: float = 3e-3,
    optimizer: Any = None,
    progress: bool | None = None,
    **conditioning: Any,
) -> tuple[Model, np.ndarray]:
    """Flow matching, or its like for whatever the model predicts. Returns it, and the losses.

    Args:
        data: States along a leading axis. A deviation near 1 trains and samples best.
        learning_rate: The highest; it warms up, and then falls to 0 along a cosine.
        optimizer: An Optax factory such as `optax.adamw`; by default Adam.
        conditioning: Each with a row for each row of the data.
    """
    if not isinstance(model, Model):
        raise ConfigurationError(
            f"a {type(model).__name__} has no parameters to train; make a Model, with film_mlp or "
            "from_flax, say"
        )
    rows = model.layout.flat(data, "data")
    if rows.ndim != 2 or not rows.size:
        raise ConfigurationError(f"data holds {rows.shape[:-1]} states; give them along one axis")
    if not (finite := np.isfinite(np.asarray(rows)).all(1)).all():
        raise ConfigurationError(f"data is not finite in row {finite.argmin()}; drop or fill it")
    arguments = model.replace(params=None), rows, Conditioning.of(conditioning, len(rows), [model])
    options = steps, batch_size, learning_rate, optimizer, progress
    params, losses = descend(_matching_loss, model.params, key, arguments, *options)
    return model.replace(params=params), losses


def descend(
    loss: Loss,
    params: Any,
    key: Array,
    arguments: tuple[Any, ...],
    steps: int,
    batch_size: int,
    learning_rate: float,
    optimizer: Any,
    progress: bool | None,
) -> tuple[Any, np.ndarray]:
    """The trained parameters, and each step's figure."""
    import optax

    steps, batch_size = checked("steps", Size, steps), checked("batch_size", Size, batch_size)
    optimizer = checked("optimizer", Callable[..., Any], optimizer or optax.adam)
    shares = (np.arange(steps) + 0.5) / steps
    rates = np.minimum(20 * shares, np.cos(np.pi / 2 * shares) ** 2)
    rates *= checked("learning_rate", Positive, learning_rate)

    key, arguments = fast_key(checked_key(key)), jax.device_put(arguments)
    carry, figures = _first_carry(optimizer, params), []
    for number in tracked(range(steps), "training", progress):
        carry, figure = _step(
            loss, optimizer, batch_size, carry, key, number, rates[number], arguments
        )
        figures.append(figure)
        if number % 64 == 0:
            _check_finite(figure)  # Also keeps the bar from running ahead of the device.
    _check_finite((carry[0], figures[-1]))
    return carry[0], np.array(jax.device_get(figures))


@functools.partial(jax.jit, static_argnums=0)
def _first_carry(optimizer: Any, params: Any) -> tuple[Any, Any]:
    return jax.tree.map(jnp.copy, params), optimizer(1.0).init(params)


@functools.partial(jax.jit, static_argnums=(0, 1, 2), donate_argnums=3)
def _step(
    loss: Loss,
    optimizer: Any,
    batch_size: int,
    carry: tuple[Any, Any],
    key: Array,
    number: Array,
    rate: Array,
    arguments: tuple[Any, ...],
) -> tuple[tuple[Any, Any], Array]:
    import optax

    params, state = carry
    key = jax.random.fold_in(key, number)
    gradient, figure = jax.grad(loss, has_aux=True)(params, key, *arguments, batch_size=batch_size)
    updates, state = optimizer(rate).update(gradient, state, params)
    return (optax.apply_updates(params, updates), state), figure


def _check_finite(tree: Any) -> None:
    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(tree)):
        raise ConfigurationError(
            "training gave numbers that are not finite; lower learning_rate, and check the scale "
            "of the inputs and that labels are in range"
        )


def _matching_loss(
    params: Any, key: Array, model: Model, rows: Array, conditioning: Conditioning, batch_size: int
) -> tuple[Array, Array]:
    model, layout = model.replace(params=params), model.layout
    together = math.gcd(batch_size, _SAMPLES_A_TIME)
    groups = batch_size // together

    def error(t: Array, data: Array, noise: Array, values: dict[str, Any]) -> Array:
        moment = model.schedule.at(t)
        output = model(layout.tree(moment.alpha * data + moment.beta * noise), t, **values)
        target = functools.partial(moment.output, model.predicts)
        miss = layout.flat_output(output, "the model's output") - target(data, noise)
        # A score grows without bound near the data, and would drown the other times.
        size = target(jnp.ones(()), jnp.zeros(())) ** 2 + target(jnp.zeros(()), jnp.ones(())) ** 2
        return jnp.square(miss).mean() / jnp.maximum(size, 1)

    def errors(t: Array, index: Array, noise: Array) -> Array:
        return conditioning.rows(index).map(functools.partial(error, t), rows[index], noise)

    time_key, row_key, noise_key = split(key, 3)
    times = _MARGIN + (1 - 2 * _MARGIN) * (jnp.arange(groups) + uniform(time_key, groups)) / groups
    index = jax.random.randint(row_key, (groups, together), 0, len(rows))
    noise = normal_from(uniform(noise_key, groups, together, layout.dims))
    loss = jax.vmap(errors)(times, index, noise).mean()
    return loss, loss
