"""The CMA update of one Gaussian, whatever its shape."""

import math
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from evojax_elm.es.cma.rates import Rates
from evojax_elm.es.cma.shapes import Lesson, Shape
from evojax_elm.es.noise import Noise, dot
from evojax_elm.es.strategy import Search

# Each batch of rows adds to an n × n sum, so small ones would spend their time on that.
_FEWEST_ROWS = 32


class Sums(NamedTuple):
    """All that an update needs of a generation. Those of its parts add up."""

    shift: Array
    squared_weights: Array
    moments: Any
    weight: Array


class Gaussian(Search):
    """Samples are mean + sigma × shape.step(z)."""

    shape: Shape
    rates: Rates
    sigma_path: Array
    shape_path: Array
    updates: Array

    @classmethod
    def start(
        cls, kind: type[Shape], mean: Array, sigma: Array, size: Array, largest: int
    ) -> "Gaussian":
        """For generations of `size` samples, which is at most `largest`."""
        return cls(
            mean=mean,
            sigma=sigma,
            shape=kind.sphere(len(mean)),
            rates=Rates.of(len(mean), size, largest, kind.rates),
            sigma_path=jnp.zeros_like(mean),
            shape_path=jnp.zeros_like(mean),
            updates=jnp.int32(0),
        )

    def point(self, z: Array) -> Array:
        return self.mean + self.sigma * self.shape.step(z)

    def sums(self, noise: Noise, fitness: Array, among: Array) -> Sums:
        """Of the samples with this `noise` and `fitness`, which are part of `among`."""

        def term(z: Array, weights: tuple[Array, Array]) -> tuple[Array, Any]:
            good, bad = weights
            # A bad sample counts as if it had the usual length, or it could undo too much.
            bad *= len(self.mean) / jnp.maximum(jnp.square(z).sum(-1), 1e-12)
            return dot(good, z), self.shape.moments(z, good - bad)

        good, bad = self.rates.weights(fitness, among)
        shift, moments = noise.total(term, (good, bad), min(_FEWEST_ROWS, 2**24 // noise.length))
        return Sums(shift, jnp.square(good).sum(), moments, (good - bad).sum())

    def updated(self, sums: Sums) -> "Gaussian":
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

        usual = math.sqrt(2) * math.exp(math.lgamma((n + 1) / 2) - math.lgamma(n / 2))
        change = rates.sigma_path / rates.damping * (length / usual - 1)
        return self.replace(
            mean=self.point(sums.shift),
            sigma=self.sigma * scale * jnp.exp(jnp.minimum(change, 1)),
            shape=shape,
            sigma_path=sigma_path,
            shape_path=shape_path,
            updates=updates,
        )


def _cumulated(path: Array, shift: Array, rate: Array) -> Array:
    return (1 - rate) * path + jnp.sqrt(rate * (2 - rate)) * shift
