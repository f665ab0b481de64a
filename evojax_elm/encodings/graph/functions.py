"""The activations and aggregations that a node can have."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.errors import ConfigurationError, suggest

# `log` and `inv` keep this far from their pole.
_POLE_MARGIN = 1e-7


def _inverse(z: Array) -> Array:
    regular = jnp.abs(z) > _POLE_MARGIN
    return jnp.where(regular, 1 / jnp.where(regular, z, 1), 0)


ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "identity": lambda z: z,
    "tanh": jnp.tanh,
    "sigmoid": jax.nn.sigmoid,
    "relu": jax.nn.relu,
    "leaky_relu": jax.nn.leaky_relu,
    "elu": jax.nn.elu,
    "selu": jax.nn.selu,
    "softplus": jax.nn.softplus,
    "sin": jnp.sin,
    "gauss": lambda z: jnp.exp(-z * z),
    "abs": jnp.abs,
    "clamped": lambda z: jnp.clip(z, -1, 1),
    "hat": lambda z: jnp.maximum(1 - jnp.abs(z), 0),
    "square": jnp.square,
    "cube": lambda z: z**3,
    "exp": lambda z: jnp.exp(jnp.minimum(z, 60)),
    "log": lambda z: jnp.log(jnp.maximum(z, _POLE_MARGIN)),
    "inv": _inverse,
}


class Aggregation(NamedTuple):
    """A fold over a node's weighted inputs: one by one (`combine`) or at once (`segment`)."""

    identity: float
    combine: Callable[[Array, Array], Array]
    segment: Callable[..., Array]
    averages: bool = False


AGGREGATIONS: dict[str, Aggregation] = {
    "sum": Aggregation(0.0, jnp.add, jax.ops.segment_sum),
    "mean": Aggregation(0.0, jnp.add, jax.ops.segment_sum, averages=True),
    "product": Aggregation(1.0, jnp.multiply, jax.ops.segment_prod),
    "max": Aggregation(-jnp.inf, jnp.maximum, jax.ops.segment_max),
    "min": Aggregation(jnp.inf, jnp.minimum, jax.ops.segment_min),
}


def check_names(
    activations: tuple[str, ...], aggregations: tuple[str, ...], output_activation: str | None
) -> None:
    for field, names, table in (
        ("activations", activations, ACTIVATIONS),
        ("aggregations", aggregations, AGGREGATIONS),
        ("output_activation", (output_activation or "identity",), ACTIVATIONS),
    ):
        if not names:
            raise ConfigurationError(f"{field} is empty; choose from {', '.join(table)}")
        for name in names:
            if name not in table:
                raise ConfigurationError(f"{field}: {name!r} is unknown; {suggest(name, table)}")


def pick(index: Array, options: list[Array]) -> Array:
    """`options[index]`, element by element. With one option it compiles to nothing."""
    chosen = options[0]
    for number, option in enumerate(options[1:], 1):
        chosen = jnp.where(index == number, option, chosen)
    return chosen


def activate(names: tuple[str, ...], index: Array, z: Array) -> Array:
    """Apply the activation `names[index]`. Only the named ones are compiled."""
    return pick(index, [ACTIVATIONS[name](z) for name in names])
