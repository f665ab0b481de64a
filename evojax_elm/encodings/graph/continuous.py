"""A graph in continuous time."""

from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from evojax_elm.core.network import Network
from evojax_elm.encodings.graph.genome import CTRNN
from evojax_elm.encodings.graph.wiring import GraphNetwork


def rates(clock: CTRNN, time_constants: ArrayLike) -> Array:
    """How much of the way to its aim a value moves in one step."""
    ratio = clock.dt / jnp.maximum(time_constants, 1e-9 * clock.dt)
    return -jnp.expm1(-ratio) if clock.rule == "exponential" else ratio


def buffers(clock: CTRNN | None) -> int:
    """How many steps' values the carry holds."""
    return 2 if clock and clock.rule != "exponential" else 1


def relaxed(carry: tuple[Any, ...], aims: Any, rate: Any) -> tuple[Any, ...]:
    """One step. The newest values come first, and outputs are read from the last."""
    return (carry[-1] + rate * (aims - carry[-1]), *carry[:-1])


class ContinuousNetwork(Network):
    """Each node relaxes towards the value that a synchronous step would give it."""

    network: GraphNetwork
    rate: Array  # [units]

    @classmethod
    def of(cls, network: GraphNetwork, time_constants: Array) -> Self:
        assert network.signature.ctrnn
        return cls(network=network, rate=rates(network.signature.ctrnn, time_constants))

    def initial_carry(self) -> tuple[Array, ...]:
        return (jnp.zeros_like(self.rate),) * buffers(self.network.signature.ctrnn)

    def step(self, carry: tuple[Array, ...], x: ArrayLike) -> tuple[tuple[Array, ...], Array]:
        def advance(_: Any, carry: tuple[Array, ...]) -> tuple[Array, ...]:
            return relaxed(carry, self.network.step(carry[0], x)[0], self.rate)

        signature = self.network.signature
        assert signature.ctrnn
        steps = signature.ctrnn.steps
        carry = advance(0, carry) if steps == 1 else jax.lax.fori_loop(0, steps, advance, carry)
        return carry, carry[-1][-signature.outputs :]
