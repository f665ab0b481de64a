"""Specs: what a task takes. An algorithm reads its sizes from here, so nobody types them twice."""

import math
from typing import Any, ClassVar, Literal

import jax
import jax.numpy as jnp
import numpy as np

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.memory import check_fits
from evojax_elm.core.settings import Finite, Settings, Size
from evojax_elm.core.struct import static
from evojax_elm.core.trees import is_traced


class Spec(Settings):
    """The base of all specs.

    Attributes:
        descriptor_bounds: `(low, high)` of the task's descriptor, if it has one.
        qd_offset: A fitness that nearly all individuals exceed. A QD score counts from it.
    """

    takes: ClassVar[str] = "something else"
    remedy: ClassVar[str] = "an algorithm that evolves that"

    descriptor_bounds: Any = None
    qd_offset: Finite | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        bounds = checked_bounds("descriptor_bounds", self.descriptor_bounds)
        if bounds and isinstance(bounds[0], np.ndarray) and not np.isfinite(bounds).all():
            raise ConfigurationError("descriptor_bounds must be finite; give the usual range")
        self._set(descriptor_bounds=bounds)


class VectorSpec(Spec):
    """The task takes an array of `shape`, within `bounds = (low, high)` if there are any."""

    takes: ClassVar[str] = "a vector"
    remedy: ClassVar[str] = "CMAES"

    shape: tuple[Size, ...] = static()
    bounds: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_fits(
            f"an array of shape {self.shape}",
            4 * math.prod(self.shape),
            "search fewer numbers",
            on_host=True,
        )
        self._set(bounds=checked_bounds("bounds", self.bounds, self.shape))


class NoiseSpec(VectorSpec):
    """The task takes a vector that stands for a draw of standard normal noise."""

    def typical(self, noise: jax.Array) -> jax.Array:
        """Each row, scaled to a length that 98% of such draws have if it has another."""
        from scipy.special import chdtri

        shortest, longest = np.sqrt(chdtri(self.shape[-1], [0.99, 0.01])).tolist()
        # Zero has no direction, so it borrows one. It would be the likeliest start of a search.
        borrowed = np.random.default_rng(0).standard_normal(self.shape[-1])
        noise = jnp.where((noise == 0).all(-1, keepdims=True), borrowed, noise)
        largest = jnp.abs(noise).max(-1, keepdims=True)
        length = largest * jnp.linalg.norm(noise / largest, axis=-1, keepdims=True)
        return noise * (length.clip(shortest, longest) / length)


class ParameterSpec(Spec):
    """The task takes a pytree of floats like `initial`, which is also where a search starts."""

    takes: ClassVar[str] = "a pytree"
    remedy: ClassVar[str] = "OpenES"

    initial: Any

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(initial=checked_parameters("initial", self.initial))


class NetworkSpec(Spec):
    """The task takes a `Network`.

    Attributes:
        inputs: The length of an input.
        input_shape: An input's shape before it was flattened, if that has several axes.
        outputs: The length of an output.
        squash: The activation that brings an output into the range that the task reads.
        memory: Whether the task hides part of its state, so that a network needs recurrence.
    """

    takes: ClassVar[str] = "a network"
    remedy: ClassVar[str] = "NEAT or OpenES"

    inputs: Size = static()
    input_shape: tuple[Size, ...] | None = static(None)
    outputs: Size = static()
    squash: Literal["identity", "sigmoid", "tanh"] = static("identity")
    memory: bool = static(False)


class SymbolSpec(Spec):
    """The task takes `length` integers, each below `symbols`."""

    takes: ClassVar[str] = "a string of symbols"
    remedy: ClassVar[str] = "MAPElites"

    length: Size = static()
    symbols: Size = static()


class ImageSpec(Spec):
    """The task takes a picture: [height, width, 3], from 0 to 255."""

    takes: ClassVar[str] = "a picture"
    remedy: ClassVar[str] = "MAPElites"

    height: Size = static()
    width: Size = static()


def check_takes(name: str, accepts: type[Spec], spec: Any, task: str, remedy: str) -> None:
    """Refuse a spec that the algorithm or encoding `name` cannot serve."""
    if not isinstance(spec, Spec):
        raise ConfigurationError(
            f"a {type(spec).__name__} is not a spec; use task.spec, or a NetworkSpec, say"
        )
    if not isinstance(spec, accepts):
        raise ConfigurationError(
            f"{name} evolves {accepts.takes}, but {task} takes {spec.takes}; "
            + remedy.format(spec=spec)
        )


def check_sizes(name: str, sizes: tuple[int, int], wanted: Any, task: str) -> None:
    """Refuse a network, or what makes one, whose sizes are not those of `wanted`."""
    if sizes != (wanted.inputs, wanted.outputs):
        raise ConfigurationError(
            f"{name} has {sizes[0]} inputs and {sizes[1]} outputs, but {task} has "
            f"{wanted.inputs} and {wanted.outputs}; use one that was made for it"
        )


def checked_parameters(name: str, tree: Any) -> Any:
    """A pytree of finite floats. A list of plain numbers is one array."""

    def is_numbers(part: Any) -> bool:
        plain = all(isinstance(leaf, int | float) for leaf in jax.tree.leaves(part))
        return type(part) in (list, tuple) and len(part) > 0 and plain

    def floats(path: Any, leaf: Any) -> Any:
        where = name + jax.tree_util.keystr(path)
        try:
            leaf = leaf if isinstance(leaf, jax.Array) else np.asarray(leaf)
            if np.iscomplexobj(leaf):
                raise TypeError
            is_float = jnp.issubdtype(leaf.dtype, jnp.floating)
            leaf = leaf.astype(jnp.result_type(leaf if is_float else float))
        except TypeError, ValueError:
            raise ConfigurationError(
                f"{where} is not an array of real numbers; keep only what should be searched"
            ) from None
        if not isinstance(leaf, jax.core.Tracer) and not np.isfinite(leaf).all():
            raise ConfigurationError(f"{where} is not finite; give finite numbers")
        return leaf

    return jax.tree.map_with_path(floats, tree, is_leaf=is_numbers)


def checked_rows(name: str, values: Any) -> Any:
    """Finite floats with a row for each example. A flat list is one column."""
    if not isinstance(values, jax.core.Tracer):
        try:
            values = np.array(values, jnp.result_type(float))
        except TypeError, ValueError:
            raise ConfigurationError(
                f"{name} is not a table of numbers; give rows of equal length"
            ) from None
        if not np.isfinite(values).all():
            row = np.argwhere(~np.isfinite(np.atleast_1d(values)))[0, 0]
            raise ConfigurationError(f"{name} is not finite in row {row}; drop or fill it")
    if values.ndim == 0 or values.size == 0:
        raise ConfigurationError(f"{name} has shape {values.shape}; give at least one row")
    return values[:, None] if values.ndim == 1 else values


def checked_bounds(name: str, bounds: Any, shape: tuple[int, ...] | None = None) -> Any:
    """`(low, high)` as float arrays of `shape`, or of their common shape; None stays None."""
    if bounds is None:
        return None
    if is_traced(bounds):
        return tuple(jnp.broadcast_arrays(*(jnp.asarray(side, float) for side in bounds)))
    try:
        low, high = np.broadcast_arrays(*(np.asarray(x, jnp.result_type(float)) for x in bounds))
        is_ordered = np.all(low < high)
        if shape is not None:
            low, high = np.broadcast_to(low, shape), np.broadcast_to(high, shape)
    except TypeError, ValueError:
        arrays = "arrays of one shape" if shape is None else f"arrays of shape {shape}"
        raise ConfigurationError(f"{name} must be (low, high): two numbers, or {arrays}") from None
    if not is_ordered:
        raise ConfigurationError(f"{name} must be (low, high) with low below high everywhere")
    return low, high
