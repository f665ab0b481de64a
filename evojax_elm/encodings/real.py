"""What the encodings of real numbers have in common."""

from typing import Any

import jax.numpy as jnp
from jax import Array
from jax.flatten_util import ravel_pytree

from evojax_elm.core.encoding import Encoding
from evojax_elm.core.random import split, uniform
from evojax_elm.core.trees import take
from evojax_elm.variation import iso_line

_FINEST, _LINE_SIGMA = 0.003, 0.2


class RealEncoding(Encoding):
    """Its genome is a pytree of floats."""

    def vary(self, key: Array, parents: Any, parent_fitness: Array, spec: Any) -> Any:
        """Iso-line, with each child's noise somewhere between coarse and very fine."""
        scale_key, noise_key = split(key)
        sigma = self.scale(take(parents, 0), spec) * _FINEST ** uniform(scale_key)
        return iso_line(noise_key, parents, sigma, _LINE_SIGMA)

    def scale(self, genome: Any, spec: Any) -> Any:
        """The coarsest step, for all numbers or for each."""
        size = jnp.sqrt(jnp.mean(ravel_pytree(genome)[0] ** 2))
        return jnp.where(size > 0, size, 1)
