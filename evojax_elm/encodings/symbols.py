"""Strings of symbols."""

from typing import ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.encoding import Encoding
from evojax_elm.core.random import choose, uniform
from evojax_elm.core.spec import Spec, SymbolSpec


class Symbols(Encoding):
    """An array of integers. A child has a stretch of its second parent, or one changed symbol."""

    accepts: ClassVar[type[Spec]] = SymbolSpec

    def sample(self, key: Array, spec: SymbolSpec) -> Array:
        return jax.random.randint(key, (spec.length,), 0, spec.symbols, jnp.int32)

    def develop(self, genome: Array, spec: SymbolSpec) -> Array:
        return genome

    def vary(self, key: Array, parents: Array, parent_fitness: Array, spec: SymbolSpec) -> Array:
        crossing, start, length, size, side = uniform(key, 5)
        # Steps of all sizes, with small ones the likeliest.
        step = (spec.symbols**size).astype(jnp.int32) * jnp.where(side < 0.5, -1, 1)
        offset = (jnp.arange(spec.length) - choose(start, spec.length)) % spec.length
        mutant = jnp.where(offset == 0, (parents[0] + step) % spec.symbols, parents[0])
        mixture = jnp.where(offset < spec.length**length, parents[-1], parents[0])
        return jnp.where((crossing < 0.3) & (mixture != parents[0]).any(), mixture, mutant)
