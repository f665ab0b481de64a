"""The user's own function as a task."""

import functools
from collections.abc import Callable
from typing import Any, Literal

import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.core.errors import NOT_TRACEABLE, ConfigurationError
from evojax_elm.core.evaluation import Evaluation
from evojax_elm.core.host import HostTask, Pool
from evojax_elm.core.settings import checked
from evojax_elm.core.spec import NetworkSpec, ParameterSpec, Spec, VectorSpec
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
        value, descriptor = self._call(key, phenotype)
        value = jnp.asarray(value, complex if jnp.iscomplexobj(value) else float)
        value = value.reshape(()) if value.size == 1 else value
        return Evaluation(fitness=self.sign * value, descriptor=descriptor)

    def _call(self, randomness: Any, phenotype: Any) -> tuple[Any, Any]:
        try:
            outcome = self.f(randomness, phenotype) if self.takes_key else self.f(phenotype)
        except NOT_TRACEABLE as error:
            raise ConfigurationError(
                f"JAX cannot compile {self.label} ({type(error).__name__}); write it with "
                "jax.numpy, or pass host=True to run it as plain Python"
            ) from error
        described = self.takes.descriptor_bounds is not None
        if described != (isinstance(outcome, tuple) and len(outcome) == 2) or outcome is None:
            raise ConfigurationError(
                f"{self.label} must return (value, descriptor) if descriptor_bounds is given, "
                "and one number if it is not"
            )
        return outcome if described else (outcome, None)


class HostFunction(HostTask, Function):
    """What they return with `host=`."""

    def work(self, seed: int, phenotype: Any) -> dict[str, Any]:
        value, descriptor = self._call(seed, phenotype)
        if np.size(value) != 1:
            raise ConfigurationError(
                f"{self.label} gave shape {np.shape(value)}; return one number"
            )
        outcome = {"fitness": self.sign * np.asarray(value, float).item()}
        if descriptor is None:
            return outcome
        shape = np.shape(np.atleast_1d(self.takes.descriptor_bounds[0]))
        return outcome | {"descriptor": np.asarray(descriptor, float).reshape(shape)}


def maximize(
    f: Callable[..., Any],
    *,
    shape: int | tuple[int, ...] | None = None,
    bounds: Any = None,
    initial: Any = None,
    inputs: int | None = None,
    outputs: int | None = None,
    descriptor_bounds: Any = None,
    qd_offset: float | None = None,
    noisy: bool = False,
    host: bool | Pool = False,
) -> Function:
    """A task whose fitness is `f` of one individual.

    Args:
        shape, bounds: `f` takes an array of this shape, within `(low, high)` if given.
        initial: Or, `f` takes a pytree of floats like this one, where the search starts.
        inputs, outputs: Or, `f` takes a network of these sizes.
        descriptor_bounds: `(low, high)`. With them, `f` returns `(value, descriptor)`.
        qd_offset: A fitness that nearly all individuals exceed, from which a QD score counts.
        noisy: `f` is called as `f(key, individual)`, and `best` rests on fresh keys.
        host: True, or a `Pool`, if `f` is plain Python and not JAX. It then gets NumPy arrays, and
            an integer seed in place of a key.
    """
    sizes = {"shape": shape, "initial": initial, "inputs": inputs, "outputs": outputs}
    given = {name for name, value in sizes.items() if value is not None}
    takes: Spec
    if given == {"shape"}:
        axes = tuple(shape) if isinstance(shape, tuple | list) else (shape or 0,)
        takes = VectorSpec(shape=axes, bounds=bounds)
    elif given == {"initial"} and bounds is None:
        takes = ParameterSpec(initial=initial)
    elif given == {"inputs", "outputs"} and bounds is None:
        takes = NetworkSpec(inputs=inputs or 0, outputs=outputs or 0)
    else:
        raise ConfigurationError(
            "say what the function takes: shape= and optionally bounds= for an array, "
            "initial= for a pytree, or inputs= and outputs= for a network"
        )
    takes = takes.replace(descriptor_bounds=descriptor_bounds, qd_offset=qd_offset)
    if not checked("host", bool | Pool, host):
        return Function(f=f, takes=takes, takes_key=noisy)
    pool = host if isinstance(host, Pool) else Pool()
    return HostFunction(f=f, takes=takes, takes_key=noisy, pool=pool)


@functools.wraps(maximize, assigned=())  # For its signature.
def minimize(f: Callable[..., Any], **options: Any) -> Function:
    """A task whose fitness is −`f`. It takes the options of `maximize`."""
    return maximize(f, **options).replace(sign=-1)
