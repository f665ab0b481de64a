"""The starting noise of a generative model."""

from typing import Any, ClassVar

import jax.numpy as jnp
from jax import Array

from evojax_elm.core.random import normal_from, split, uniform
from evojax_elm.core.settings import Fraction
from evojax_elm.core.spec import NoiseSpec, Spec
from evojax_elm.encodings.vector import Vector


class Noise(Vector):
    """A standard normal vector, mutated as √(1 − m²)·x + m·ξ, which leaves it standard normal.

    Attributes:
        finest: Each child's m is drawn log-uniformly from 1 down to this.
    """

    accepts: ClassVar[type[Spec]] = NoiseSpec

    finest: Fraction = 0.05

    def develop(self, genome: Array, spec: Any) -> Array:
        return spec.typical(genome)

    def confine(self, genome: Array, spec: Any) -> Array:
        return spec.typical(genome)

    def vary(self, key: Array, parents: Array, parent_fitness: Array, spec: Any) -> Array:
        size_key, noise_key = split(key)
        size = self.finest ** uniform(size_key)
        fresh = normal_from(uniform(noise_key, *spec.shape))
        return jnp.sqrt(1 - size**2) * parents[0] + size * fresh
