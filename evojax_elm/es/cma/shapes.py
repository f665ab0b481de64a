"""Covariances, each kept as the map A from white noise z to a step y = Az.

Updating A itself needs no decomposition, and takes the square root of the condition number, which
matters in float32. Evolution paths are sums of z, for the same reason.
"""

import abc
import math
from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.struct import Struct
from evojax_elm.es.cma.rates import Rates, ShapeRates
from evojax_elm.es.noise import dot


class Lesson(Struct):
    """What a generation teaches a shape.

    Attributes:
        shift: The weighted mean of z, scaled to be standard normal under random selection.
        path: The evolution path, likewise.
        moments: The sum of the shape's `moments`.
        weight: The sum of their weights.
    """

    shift: Array
    path: Array
    moments: Any
    weight: Array


class Shape(Struct, abc.ABC):
    @classmethod
    @abc.abstractmethod
    def sphere(cls, dims: int) -> Self: ...

    @staticmethod
    @abc.abstractmethod
    def rates(n: float, size: Array, mu: Array) -> ShapeRates:
        """For `n` dimensions, `size` samples, and an effective number `mu` of parents."""

    @abc.abstractmethod
    def step(self, z: Array) -> Array:
        """Az, along the last axis."""

    def moments(self, z: Array, weights: Array) -> Any:
        """A weighted sum over the rows of `z`, for the rank-μ update."""
        return None

    @abc.abstractmethod
    def adapted(self, lesson: Lesson, rates: Rates) -> tuple[Self, Array]:
        """The next shape, and the scale that was taken out of it, which belongs in sigma."""


class Full(Shape):
    """The covariance should become A(I + D)Aᵀ, so A becomes A(I + D/2).

    That is exact to first order (Beyer and Sendhoff, 2017), and never loses rank.
    """

    factor: Array  # [n, n], the transpose of A

    @classmethod
    def sphere(cls, dims: int) -> Self:
        return cls(factor=jnp.eye(dims))

    @staticmethod
    def rates(n: float, size: Array, mu: Array) -> ShapeRates:
        rank_one = jnp.minimum(size / 6, 1) * 2 / ((n + 1.3) ** 2 + mu)
        rank_mu = jnp.minimum(2 * (mu + 1 / mu - 1.75) / ((n + 2) ** 2 + mu), 1 - rank_one)
        most = jnp.minimum(1 + rank_one / rank_mu, (1 - rank_one - rank_mu) / (n * rank_mu))
        return ShapeRates((4 + mu / n) / (n + 4 + 2 * mu / n), rank_one, rank_mu, most)

    def step(self, z: Array) -> Array:
        return dot(z, self.factor)

    def moments(self, z: Array, weights: Array) -> Array:
        return dot(z.T * weights, self.step(z))

    def adapted(self, lesson: Lesson, rates: Rates) -> tuple[Self, Array]:
        scale = jnp.sqrt(dot(self.factor.ravel(), self.factor.ravel()) / len(self.factor))
        keep = 1 - (rates.rank_one + rates.rank_mu * lesson.weight) / 2
        factor = (
            keep / scale * self.factor
            + jnp.outer(rates.rank_one / (2 * scale) * lesson.path, self.step(lesson.path))
            + rates.rank_mu / (2 * scale) * lesson.moments
        )
        return self.replace(factor=factor), scale


class Diagonal(Shape):
    """With only n numbers to learn, it learns about n times as fast (Ros and Hansen, 2008)."""

    deviations: Array

    @classmethod
    def sphere(cls, dims: int) -> Self:
        return cls(deviations=jnp.ones(dims))

    @staticmethod
    def rates(n: float, size: Array, mu: Array) -> ShapeRates:
        root = math.sqrt(n)
        rank_one = 1 / (n + 2 * root + mu / n)
        rank_mu = jnp.minimum((mu + 1 / mu - 1.75) / (n + 4 * root + mu / 2), 1 - rank_one)
        shape_path = (1 + (1 + mu) / n) / (root + (1 + 2 * mu) / n)
        return ShapeRates(shape_path, rank_one, rank_mu, 1 + rank_one / rank_mu)

    def step(self, z: Array) -> Array:
        return self.deviations * z

    def moments(self, z: Array, weights: Array) -> Array:
        return dot(weights, z * z)

    def adapted(self, lesson: Lesson, rates: Rates) -> tuple[Self, Array]:
        change = rates.rank_one * (lesson.path**2 - 1)
        change += rates.rank_mu * (lesson.moments - lesson.weight)
        deviations = self.deviations * jnp.exp(change.clip(-2, 2) / 2)
        scale = deviations.max()
        return self.replace(deviations=jnp.maximum(deviations / scale, 1e-20)), scale


class LimitedMemory(Shape):
    """Stretches along a few paths, each with its own horizon (Loshchilov et al., 2017).

    Their product equals I + Pᵀ M P, for the paths P and a small triangular M, so a step takes two
    matrix products in place of a loop.
    """

    paths: Array  # [paths, n]
    mixing: Array  # [paths, paths]

    @classmethod
    def sphere(cls, dims: int) -> Self:
        count = 4 + int(3 * math.log(dims))
        return cls(paths=jnp.zeros((count, dims)), mixing=jnp.zeros((count, count)))

    @staticmethod
    def rates(n: float, size: Array, mu: Array) -> ShapeRates:
        # The paper's rates, which it means for n far above the population.
        return ShapeRates(jnp.minimum(size / n, 0.5), sigma_path=jnp.minimum(2 * size / n, 0.5))

    def step(self, z: Array) -> Array:
        return z + dot(dot(dot(z, self.paths.T), self.mixing.T), self.paths)

    def adapted(self, lesson: Lesson, rates: Rates) -> tuple[Self, Array]:
        count, n = self.paths.shape
        order = jnp.arange(count, dtype=float)
        rate = (rates.shape_path / 4**order)[:, None]
        paths = (1 - rate) * self.paths + jnp.sqrt(rate * (2 - rate)) * lesson.shift
        stretch = 1 / (1.5**order * max(n, 2) - 1)
        earlier = stretch[:, None] * dot(paths, paths.T)
        mixing = jax.scipy.linalg.solve_triangular(
            -earlier, jnp.diag(stretch), lower=True, unit_diagonal=True
        )
        return self.replace(paths=paths, mixing=mixing), jnp.ones(())
