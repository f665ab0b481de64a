"""Specs: what a task takes. An algorithm reads its sizes from here, so nobody types them twice."""

from typing import Any, ClassVar, Literal

import jax
import jax.numpy as jnp
import numpy as np

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.settings import Settings, Size
from evojax_elm.core.struct import static


class Spec(Settings):
    """The base of all specs.

    Attributes:
        descriptor_bounds: `(low, high)` of the task's descriptor, if it has one.
    """

    takes: ClassVar[str] = "something else"

    descriptor_bounds: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(descriptor_bounds=checked_bounds("descriptor_bounds", self.descriptor_bounds))


class VectorSpec(Spec):
    """The task takes an array of `shape`, within `bounds = (low, high)` if there are any."""

    takes: ClassVar[str] = "a vector"

    shape: tuple[Size, ...] = static()
    bounds: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(bounds=checked_bounds("bounds", self.bounds, self.shape))


class NetworkSpec(Spec):
    """The task takes a `Network`.

    Attributes:
        inputs: The length of an input.
        outputs: The length of an output.
        squash: The activation that brings an output into the range that the task reads.
        memory: Whether the task hides part of its state, so that a network needs recurrence.
    """

    takes: ClassVar[str] = "a network"

    inputs: Size = static()
    outputs: Size = static()
    squash: Literal["identity", "sigmoid", "tanh"] = static("identity")
    memory: bool = static(False)


def checked_bounds(name: str, bounds: Any, shape: tuple[int, ...] | None = None) -> Any:
    """`(low, high)` as float arrays of `shape`, or of their common shape; None stays None."""
    if bounds is None or any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves(bounds)):
        return bounds
    try:
        low, high = np.broadcast_arrays(*(np.asarray(x, jnp.result_type(float)) for x in bounds))
        if shape is not None:
            low, high = np.broadcast_to(low, shape), np.broadcast_to(high, shape)
    except (TypeError, ValueError):
        arrays = "arrays of one shape" if shape is None else f"arrays of shape {shape}"
        raise ConfigurationError(f"{name} must be (low, high): two numbers, or {arrays}") from None
    if not np.all(low < high):
        raise ConfigurationError(f"{name} must be (low, high) with low below high everywhere")
    return low, high
