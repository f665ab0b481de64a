"""The phenotype that control and supervised tasks take."""

import abc
import functools
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from evojax_elm.core.batches import map_in_batches, map_in_place
from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.lanes import on_cpu, with_derivatives_of
from evojax_elm.core.struct import Struct


class Network(Struct, abc.ABC):
    """A callable pytree. It always has a carry, so a task need not ask whether it is recurrent."""

    # So many rows, times the lanes of a population, stay within a CPU's cache.
    rows_at_once: ClassVar[int] = 8

    def initial_carry(self) -> Any:
        """The memory before the first input; None for a feed-forward network."""
        return None

    @abc.abstractmethod
    def step(self, carry: Any, x: ArrayLike) -> tuple[Any, Array]:
        """Take one input vector, and return the new carry and the output vector."""

    def for_rollout(self) -> Network:
        """The same network, in the form that is fastest for many calls of `step`."""
        return self

    def respond(self, x: ArrayLike) -> Array:
        """The output for each input along the leading axes of `x`, each from a fresh carry."""
        return _respond(self, jnp.asarray(x, float))

    def __call__(self, x: ArrayLike) -> Array:
        """The outputs of a feed-forward network, for one input or along leading axes."""
        if self.initial_carry() is not None:
            raise ConfigurationError(
                "a recurrent network would forget its state between calls; start from "
                "carry = network.initial_carry(), and call carry, y = network.step(carry, x)"
            )
        return self.respond(x)


def _responses(loop: Any, network: Network, x: Array) -> Array:
    def one(row: Array) -> Array:
        return network.step(network.initial_carry(), row)[1]

    if x.ndim <= 1:
        return one(x)
    rows = x.reshape(-1, x.shape[-1])
    at_once = network.rows_at_once if on_cpu() else len(rows)
    outputs = map_in_batches(jax.vmap(one), rows, at_once, loop)
    return outputs.reshape(*x.shape[:-1], outputs.shape[-1])


_respond = jax.jit(
    with_derivatives_of(
        functools.partial(_responses, jax.lax.map), functools.partial(_responses, map_in_place)
    )
)
