"""A loss whose gradient is REINFORCE's, for an environment that need not be differentiable."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.network import Network
from evojax_elm.core.random import split
from evojax_elm.core.settings import Fraction, Positive, Settings, Size
from evojax_elm.core.struct import static
from evojax_elm.tasks.actions import Discrete
from evojax_elm.tasks.control import Control

_FINEST = 0.1


class PolicyGradient(Settings):
    """Outputs get normal noise, and episodes from one start are each other's baseline.

    So no critic has to be learnt while its first errors spoil an evolved policy.

    Attributes:
        starts, tries: One step of the optimiser has so many starts, and episodes from each.
        sigma: The first start's noise; the last has a tenth of it, so that one setting suits
            coarse and delicate tasks. For discrete actions, in four of the outputs' deviations.
        horizon: The most steps of an episode that it looks at.
    """

    starts: Size = static(16)
    tries: Size = static(8)
    sigma: Positive = 0.6
    discount: Fraction = 0.99
    horizon: Size = static(1000)

    def loss(self, task: Control, key: Array, network: Network) -> Array:
        start_key, noise_key = split(key)
        length, fixed = min(self.horizon, task.max_steps), jax.lax.stop_gradient(network)
        starts = split(start_key, self.starts)
        noise = jax.random.normal(noise_key, (self.starts, self.tries, length, task.spec.outputs))
        sigma = self.sigma * jnp.geomspace(1, _FINEST, self.starts)[:, None, None, None]
        if isinstance(task.actions, Discrete):  # Only the outputs' order counts, not their scale.
            calm = jax.vmap(lambda key: task.trace(key, fixed, jnp.zeros(noise.shape[2:])))(starts)
            spread = jnp.where(calm.running, calm.outputs.std(-1), 0).sum() / calm.running.sum()
            sigma *= jnp.where(spread > 0, 4 * spread, 1)

        def each(function: Any) -> Any:
            return jax.vmap(jax.vmap(function, (None, 0)))

        traces = each(lambda key, noise: task.trace(key, fixed, noise))(starts, sigma * noise)
        rewards = jnp.moveaxis(traces.rewards, -1, 0)
        _, ahead = jax.lax.scan(
            lambda later, now: (now + self.discount * later,) * 2,
            0 * rewards[0],
            rewards,
            reverse=True,
        )
        ahead = jnp.moveaxis(ahead, 0, -1)
        advantage = jnp.where(traces.running, ahead - ahead.mean(1, keepdims=True), 0)
        advantage /= jnp.sqrt(jnp.mean(advantage**2)) + 1e-12

        def outputs(_: Any, observations: Array) -> Array:
            return jax.lax.scan(network.step, network.initial_carry(), observations)[1]

        pull = jax.lax.stop_gradient(advantage[..., None] * noise / sigma)
        return -jnp.mean(pull * each(outputs)(starts, traces.observations))
