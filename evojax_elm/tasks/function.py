"""The user's own function as a task."""

import functools
from collections.abc import Callable
from typing import Any, Literal

import jax.numpy as jnp
from jax import Array

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.evaluation import Evaluation
from evojax_elm.core.spec import NetworkSpec, Spec, VectorSpec
from evojax_elm.core.struct import static
from evojax_elm.core.task import Task


class Function(Task):
    """What `maximize` and `minimize` return."""

    f: Callable[..., Any]
    takes: Spec
    sign: Literal[1, -1] = static(1)
    takes_key: bool = static(False)

    @property
    def spec(self) -> Spec:
        return self.takes

    @property
    def label(self) -> str:
        return getattr(getattr(self.f, "func", self.f), "__name__", "the function")

    @property
    def noisy(self) -> bool:
        return self.takes_key

    def evaluate(self, key: Array, phenotype: Any) -> Evaluation:
        outcome = self.f(key, phenotype) if self.takes_key else self.f(phenotype)
        described = self.takes.descriptor_bounds is not None
        if described != (isinstance(outcome, tuple) and len(outcome) == 2) or outcome is None:
            raise ConfigurationError(
                f"{self.label} must return (value, descriptor) if descriptor_bounds is given, "
                "and one number if it is not"
            )
        value, descriptor = outcome if described else (outcome, None)
        value = jnp.asarray(value, float)
        value = value.reshape(()) if value.size == 1 else value
        return Evaluation(fitness=self.sign * value, descriptor=descriptor)


def maximize(
    f: Callable[..., Any],
    *,
    shape: int | tuple[int, ...] | None = None,
    bounds: Any = None,
    inputs: int | None = None,
    outputs: int | None = None,
    descriptor_bounds: Any = None,
    noisy: bool = False,
) -> Function:
    """A task whose fitness is `f` of one individual. `f` is written in JAX.

    Args:
        shape, bounds: `f` takes an array of this shape, within `(low, high)` if given.
        inputs, outputs: Or, `f` takes a network of these sizes, as NEAT evolves.
        descriptor_bounds: `(low, high)`. With them, `f` returns `(value, descriptor)`.
        noisy: `f` is called as `f(key, individual)`, and `best` rests on fresh keys.
    """
    takes: Spec
    if shape is not None and (inputs, outputs) == (None, None):
        shape = tuple(shape) if isinstance(shape, tuple | list) else (shape,)
        takes = VectorSpec(shape=shape, bounds=bounds, descriptor_bounds=descriptor_bounds)
    elif inputs is not None and outputs is not None and shape is None and bounds is None:
        takes = NetworkSpec(inputs=inputs, outputs=outputs, descriptor_bounds=descriptor_bounds)
    else:
        raise ConfigurationError(
            "say what the function takes: shape= and optionally bounds= for an array, "
            "or inputs= and outputs= for a network"
        )
    return Function(f=f, takes=takes, takes_key=noisy)


@functools.wraps(maximize, assigned=())  # For its signature.
def minimize(f: Callable[..., Any], **options: Any) -> Function:
    """A task whose fitness is −`f`. It takes the options of `maximize`."""
    return maximize(f, **options).replace(sign=-1)
