"""Running statistics of observations, and a network that applies them."""

from typing import Any

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from evojax_elm.core.network import Network
from evojax_elm.core.struct import Struct

LIMIT = 10.0  # Standard deviations.


class Moments(Struct):
    """Of `count` vectors. Leading axes hold those of separate groups."""

    count: Any
    mean: Any
    variance: Any

    @classmethod
    def of_one(cls, x: Array) -> Moments:
        return cls(count=jnp.ones(()), mean=x, variance=jnp.zeros_like(x))

    def including(self, x: Array, counts: Array) -> Moments:
        """Welford's update, made only if `counts`."""
        count = self.count + counts
        shift = jnp.where(counts, x - self.mean, 0)
        share = counts / count
        variance = (1 - share) * (self.variance + share * shift**2)
        return Moments(count=count, mean=self.mean + share * shift, variance=variance)

    def pooled(self, counts: Array | bool = True) -> Moments:
        """Of all the groups along the first axis that count, and are finite."""
        counts &= jnp.isfinite(self.variance + self.mean**2).all(-1)
        count = jnp.where(counts, self.count, 0)
        share = (count / jnp.maximum(count.sum(), 1))[:, None]
        mean, variance = (jnp.where(counts[:, None], x, 0) for x in (self.mean, self.variance))
        # Measured from one of the means, a feature that never changes keeps no variance at all.
        origin = mean[count.argmax()]
        centre = origin + (share * (mean - origin)).sum(0)
        variance = (share * (variance + (mean - centre) ** 2)).sum(0)
        return Moments(count=count.sum(), mean=centre, variance=variance)


class Normalised(Network):
    """A network that sees `(x − mean) × scale`, within ±10."""

    network: Network
    mean: Array
    scale: Array

    @classmethod
    def of(cls, network: Network, seen: Moments) -> Normalised:
        """A feature that has not varied yet is only centred."""
        mean, deviation = jnp.asarray(seen.mean), jnp.sqrt(jnp.asarray(seen.variance))
        varies = deviation > 1e-6 * jnp.abs(mean) + 1e-12
        return cls(network=network, mean=mean, scale=1 / jnp.where(varies, deviation, 1))

    def initial_carry(self) -> Any:
        return self.network.initial_carry()

    def step(self, carry: Any, x: ArrayLike) -> tuple[Any, Array]:
        x = (jnp.asarray(x, float).ravel() - self.mean) * self.scale
        return self.network.step(carry, x.clip(-LIMIT, LIMIT))

    def for_rollout(self) -> Network:
        return self.replace(network=self.network.for_rollout())
