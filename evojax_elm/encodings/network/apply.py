"""Any function of parameters and an input, which covers Flax NNX, Equinox and Haiku."""

from collections.abc import Callable
from typing import Any

from jax import Array

from evojax_elm.core.spec import NetworkSpec, checked_parameters
from evojax_elm.encodings.network.model import Model, NetworkEncoding


class Apply(NetworkEncoding):
    """A network given as `apply(params, x)`, for one input.

    Attributes:
        params: The pytree of floats that the search starts from.
        carry: A recurrent network's first carry. With it, `apply(params, carry, x)` returns
            `(carry, outputs)`.
    """

    apply: Callable[..., Any]
    params: Any
    carry: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(params=checked_parameters("Apply.params", self.params))

    def sample(self, key: Array, spec: NetworkSpec) -> Any:
        return self.params

    def model(self, spec: NetworkSpec) -> Model:
        return _Function(apply=self.apply, carry=self.carry)


class _Function(Model):
    apply: Callable[..., Any]
    carry: Any

    def initial_carry(self) -> Any:
        return self.carry

    def __call__(self, parameters: Any, carry: Any, x: Array) -> tuple[Any, Array]:
        if self.carry is None:
            return None, self.apply(parameters, x)
        return self.apply(parameters, carry, x)
