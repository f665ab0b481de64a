"""The activations and aggregations that a node can have.

Each is written once, against a namespace `m` of a few operations. JAX and every export supply one.
"""

import functools
import types
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.errors import ConfigurationError, suggest

EVOLVED = "evolved"
"""As an `output_activation`: each output has one of the `activations`, as hidden nodes do."""

# `log` and `inv` keep this far from their pole.
_POLE_MARGIN = 1e-7
_SELU_SCALE, _SELU_ALPHA = 1.0507009873554805, 1.6732632423543772


def _inverse(m: Any, z: Any) -> Any:
    return m.where(m.abs(z) > _POLE_MARGIN, 1 / m.where(m.abs(z) > _POLE_MARGIN, z, 1), 0)


def clipped(m: Any, z: Any, low: Any, high: Any) -> Any:
    return m.minimum(m.maximum(z, low), high)


FORMS: dict[str, Callable[[Any, Any], Any]] = {
    "identity": lambda m, z: z,
    "tanh": lambda m, z: m.tanh(z),
    "sigmoid": lambda m, z: m.sigmoid(z),
    "relu": lambda m, z: m.maximum(z, 0),
    "leaky_relu": lambda m, z: m.maximum(z, 0.01 * z),
    "elu": lambda m, z: m.where(z > 0, z, m.expm1(m.minimum(z, 0))),
    "selu": lambda m, z: _SELU_SCALE * m.where(z > 0, z, _SELU_ALPHA * m.expm1(m.minimum(z, 0))),
    "softplus": lambda m, z: m.softplus(z),
    "sin": lambda m, z: m.sin(z),
    "gauss": lambda m, z: m.exp(-z * z),
    "abs": lambda m, z: m.abs(z),
    "clamped": lambda m, z: clipped(m, z, -1, 1),
    "hat": lambda m, z: m.maximum(1 - m.abs(z), 0),
    "square": lambda m, z: z * z,
    "cube": lambda m, z: z * z * z,
    "exp": lambda m, z: m.exp(m.minimum(z, 60)),
    "log": lambda m, z: m.log(m.maximum(z, _POLE_MARGIN)),
    "inv": _inverse,
    # Those that neat-python scales.
    "neat_sigmoid": lambda m, z: m.sigmoid(5 * z),
    "neat_tanh": lambda m, z: m.tanh(2.5 * z),
    "neat_sin": lambda m, z: m.sin(clipped(m, 5 * z, -60, 60)),
    "neat_gauss": lambda m, z: m.exp(-5 * z * z),
    "neat_softplus": lambda m, z: 0.2 * m.softplus(m.minimum(5 * z, 60)),
    "neat_lelu": lambda m, z: m.maximum(z, 0.005 * z),
}

_SHARED = ("tanh", "sin", "exp", "expm1", "log", "abs", "minimum", "maximum", "where")
JAX = types.SimpleNamespace(
    sigmoid=jax.nn.sigmoid, softplus=jax.nn.softplus, **{x: getattr(jnp, x) for x in _SHARED}
)
ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    name: functools.partial(form, JAX) for name, form in FORMS.items()
}


class Aggregation(NamedTuple):
    """Of a node's weighted inputs.

    Attributes:
        identity, combine: As a fold, if it is one.
        segment: For all nodes at once, as `jax.ops.segment_sum`.
        form: `(m, terms, count)` to one column, for exports. A sum needs none.
    """

    identity: float
    combine: Callable[[Array, Array], Array] | None
    segment: Callable[..., Array]
    form: Callable[[Any, Any, int], Any] | None = None
    averages: bool = False


def _farther(m: Any, high: Any, low: Any) -> Any:
    """The one that is farther from 0; at a tie, the positive one."""
    return m.where(-low > high, low, high)


def _segment_maxabs(*arguments: Any) -> Array:
    return _farther(JAX, jax.ops.segment_max(*arguments), jax.ops.segment_min(*arguments))


def _segment_median(terms: Array, unit: Array, size: int) -> Array:
    ordered = jax.lax.sort((unit, terms), num_keys=2)[1]
    count = jax.ops.segment_sum(jnp.ones_like(unit), unit, size)
    start = jnp.cumsum(count) - count
    upper, lower = (ordered.at[start + (count - x) // 2].get(mode="clip") for x in (0, 1))
    return (lower + upper) / 2


def _median(m: Any, terms: Any, count: int) -> Any:
    return m.matmul(m.columns(m.sort(terms, count), [(count - 1) // 2, count // 2]), [[0.5], [0.5]])


AGGREGATIONS: dict[str, Aggregation] = {
    "sum": Aggregation(0.0, jnp.add, jax.ops.segment_sum),
    "mean": Aggregation(0.0, jnp.add, jax.ops.segment_sum, averages=True),
    "product": Aggregation(1.0, jnp.multiply, jax.ops.segment_prod, lambda m, x, _: m.prod(x)),
    "max": Aggregation(-jnp.inf, jnp.maximum, jax.ops.segment_max, lambda m, x, _: m.max(x)),
    "min": Aggregation(jnp.inf, jnp.minimum, jax.ops.segment_min, lambda m, x, _: m.min(x)),
    "maxabs": Aggregation(
        0.0,
        lambda a, b: _farther(JAX, jnp.maximum(a, b), jnp.minimum(a, b)),
        _segment_maxabs,
        lambda m, x, _: _farther(m, m.max(x), m.min(x)),
    ),
    "median": Aggregation(0.0, None, _segment_median, _median),
}


def check_names(
    activations: tuple[str, ...], aggregations: tuple[str, ...], output_activation: str | None
) -> None:
    for field, names, table in (
        ("activations", activations, ACTIVATIONS),
        ("aggregations", aggregations, AGGREGATIONS),
        ("output_activation", (output_activation or "identity",), [*ACTIVATIONS, EVOLVED]),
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
