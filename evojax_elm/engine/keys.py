"""A run's random stream. It depends on the key and the generation's number, and nothing else."""

from typing import NamedTuple

import jax
from jax import Array

from evojax_elm.core.random import split

# No generation has this number.
_BEFORE_THE_FIRST = 2**32 - 1


class Keys(NamedTuple):
    ask: Array
    shared: Array
    own: Array
    tell: Array
    nominate: Array
    test: Array

    @classmethod
    def of(cls, key: Array, generation: Array) -> Keys:
        return cls(*split(jax.random.fold_in(key, generation), len(cls._fields)))


def attendant_key(key: Array, generation: Array) -> Array:
    """The key of the host's work before a generation."""
    return jax.random.fold_in(Keys.of(key, generation).ask, 1)


def first_key(key: Array) -> Array:
    """The key of `algorithm.init`."""
    return jax.random.fold_in(key, _BEFORE_THE_FIRST)
