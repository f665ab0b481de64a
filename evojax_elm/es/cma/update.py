"""The CMA update of one Gaussian, whatever its shape."""

import math
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from evojax_elm.core.ranks import places
from evojax_elm.es.cma.rates import Rates
from evojax_elm.es.cma.shapes import Lesson, Shape
from evojax_elm.es.noise import Noise, dot
from evojax_elm.es.strategy import Search

# Each batch of rows adds to an n × n sum, so small ones would spend their time on that.
_FEWEST_ROWS = 32
# A path changes sigma by about 10 / n a generation at most. From here on, that is too slow.
_TWO_POINT_DIMS = 300
_TWO_POINT_RATE = 0.3


class Sums(NamedTuple):
    """All that an update needs of a generation. Those of its parts add up."""

    shift: Array
    squared_weights: Array
    moments: Any
    weight: Array
    lead: Array  # Of the forward probe over the backward one, in places.


class Gaussian(Search):
    """Samples are mean + sigma × shape.step(z).

    In few dimensions sigma follows the length of an evolution path. In many it follows two-point
    adaptation (Hansen, 2008): the first two samples probe forwards and backwards along the last
    shift, and sigma grows while the forward one ranks higher.
    """

    shape: Shape
    rates: Rates
    sigma_path: Array
    shape_path: Array
    updates: Array
    probe: Array | None
    success: Array

    @classmethod
    def start(
        cls, kind: type[Shape], mean: Array, sigma: Array, size: Array, largest: int
    ) -> Gaussian:
        """For generations of `size` samples, which is at most `largest`."""
        return cls(
            mean=mean,
            sigma=sigma,
            shape=kind.sphere(len(mean)),
            rates=Rates.of(len(mean), size, largest, kind.rates),
            sigma_path=jnp.zeros_like(mean),
            shape_path=jnp.zeros_like(mean),
            updates=jnp.int32(0),
            probe=jnp.zeros_like(mean) if len(mean) >= _TWO_POINT_DIMS else None,
            success=jnp.zeros(()),
        )

    def point(self, z: Array, index: Array) -> Array:
        """The sample with this noise and this `index` among those of an update."""
        return self.mean + self.sigma * self.shape.step(self._probed(z, index))

    def samples(self, noise: Noise) -> Array:
        """One for each row."""
        return self.point(noise.matrix(), jnp.arange(noise.rows)[:, None])

    def sums(self, noise: Noise, fitness: Array, among: Array, first: Array | int = 0) -> Sums:
        """Of the samples with this `noise` and `fitness`, which lie in `among` from `first` on."""

        def term(z: Array, weights: tuple[Array, Array, Array]) -> tuple[Array, Any]:
            good, bad, index = weights
            z = self._probed(z, index[:, None])
            # A bad sample counts as if it had the usual length, or it could undo too much.
            bad *= len(self.mean) / jnp.maximum(jnp.square(z).sum(-1), 1e-12)
            return dot(good, z), self.shape.moments(z, good - bad)

        good, bad = self.rates.weights(fitness, among)
        weights = good, bad, first + jnp.arange(len(fitness))
        shift, moments = noise.total(term, weights, min(_FEWEST_ROWS, 2**24 // noise.length))
        lead = jnp.where(first == 0, jnp.diff(places(fitness[:2], among)[0])[0], 0)
        return Sums(shift, jnp.square(good).sum(), moments, (good - bad).sum(), lead)

    def updated(self, sums: Sums) -> Gaussian:
        rates, n, updates = self.rates, len(self.mean), self.updates + 1
        # Ties flatten the weights. Dividing by their real norm keeps that from shrinking sigma.
        shift = sums.shift / jnp.sqrt(sums.squared_weights)
        sigma_path = _cumulated(self.sigma_path, shift, rates.sigma_path)
        length = jnp.linalg.norm(sigma_path)

        # While sigma is still far too small, the shape should not stretch to make up for it.
        filled = -jnp.expm1(2 * updates * jnp.log1p(-rates.sigma_path))
        steady = length**2 / (n * filled) < 2 + 4 / (n + 1)
        shape_path = _cumulated(self.shape_path, jnp.where(steady, shift, 0), rates.shape_path)
        lesson = Lesson(shift=shift, path=shape_path, moments=sums.moments, weight=sums.weight)
        shape, scale = self.shape.adapted(lesson, rates)

        probe, success = None, self.success
        if self.probe is None:
            usual = math.sqrt(2) * math.exp(math.lgamma((n + 1) / 2) - math.lgamma(n / 2))
            change = rates.sigma_path / rates.damping * (length / usual - 1)
        else:
            probe = shift * (n**0.5 / jnp.maximum(jnp.linalg.norm(shift), 1e-12))
            lead = jnp.sign(sums.lead) * jnp.sqrt(jnp.abs(sums.lead) / (rates.size - 1))
            success += _TWO_POINT_RATE * (lead - success)
            change = success / (0.7 + 2 * jnp.log(n * jnp.maximum(rates.size - n, 1.0)))
        return self.replace(
            mean=self.mean + self.sigma * self.shape.step(sums.shift),
            sigma=self.sigma * scale * jnp.exp(jnp.minimum(change, 1)),
            shape=shape,
            sigma_path=sigma_path,
            shape_path=shape_path,
            updates=updates,
            probe=probe,
            success=success,
        )

    def _probed(self, z: Array, index: Array) -> Array:
        return z if self.probe is None else jnp.where(index < 2, (1 - 2 * index) * self.probe, z)


def _cumulated(path: Array, shift: Array, rate: Array) -> Array:
    return (1 - rate) * path + jnp.sqrt(rate * (2 - rate)) * shift
