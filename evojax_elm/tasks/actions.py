"""How a network's outputs become an action."""

import math
from typing import Any, ClassVar, Literal

import jax.numpy as jnp
from jax import Array

from evojax_elm.core.settings import Settings, Size
from evojax_elm.core.spec import checked_bounds
from evojax_elm.core.struct import static

# Up to here, comparing scalars is several times faster than `argmax` under `vmap`.
_MOST_SCALAR_COMPARISONS = 16


class Discrete(Settings):
    """One of `count` actions: the index of the first largest output."""

    squash: ClassVar[Literal["identity"]] = "identity"

    count: Size = static()

    @property
    def outputs(self) -> int:
        return self.count

    def __call__(self, outputs: Array) -> Array:
        if self.count > _MOST_SCALAR_COMPARISONS:
            return outputs.argmax().astype(jnp.int32)
        action, largest = jnp.int32(0), outputs[0]
        for index in range(1, self.count):
            action = jnp.where(outputs[index] > largest, index, action)
            largest = jnp.maximum(largest, outputs[index])
        return action


class Continuous(Settings):
    """An array of `shape`. Outputs from −1 to 1 span `bounds`; without bounds they pass as is."""

    shape: tuple[Size, ...] = static((1,))
    bounds: Any = (-1.0, 1.0)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(bounds=checked_bounds("Continuous.bounds", self.bounds, self.shape))

    @property
    def outputs(self) -> int:
        return math.prod(self.shape)

    @property
    def squash(self) -> Literal["identity", "tanh"]:
        return "identity" if self.bounds is None else "tanh"

    def __call__(self, outputs: Array) -> Array:
        action = outputs.reshape(self.shape)
        if self.bounds is None:
            return action
        low, high = self.bounds
        return jnp.clip((low + high) / 2 + action * ((high - low) / 2), low, high)
