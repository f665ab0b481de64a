"""The topologies that a first generation can start from."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.core.settings import Count, Finite, NonNegative, Probability, Settings, Size
from evojax_elm.core.struct import static

Initializer = Callable[..., Array]
"""`(key, shape, dtype)` to an array, as in `jax.nn.initializers`."""


class Normal(Settings):
    """An initialiser that draws from N(`mean`, `sigma`²)."""

    mean: Finite = 0.0
    sigma: NonNegative = 1.0

    def __call__(self, key: Array, shape: tuple[int, ...], dtype: jnp.dtype) -> Array:
        return self.mean + self.sigma * jax.random.normal(key, shape, dtype)


class FanIn(Settings):
    """A weight initialiser that draws from N(0, `gain`² / the number of sources)."""

    gain: NonNegative = 5.0

    def __call__(self, key: Array, shape: tuple[int, ...], dtype: jnp.dtype) -> Array:
        return self.gain / shape[0] ** 0.5 * jax.random.normal(key, shape, dtype)


class Block(NamedTuple):
    """Connections from every one of some slots to every one of some others."""

    sources: np.ndarray
    targets: np.ndarray


class Start(Settings):
    """The base of the starting topologies. On its own it connects every input to every output."""

    def layers(self) -> tuple[int, ...]:
        """The sizes of the hidden layers."""
        return ()

    def blocks(self, layers: list[np.ndarray]) -> list[Block]:
        """The connections, given the slots of the inputs, each hidden layer and the outputs."""
        return list(itertools.starmap(Block, itertools.pairwise(layers)))

    def present(self, key: Array, count: int) -> Array:
        """Which of the blocks' connections one genome gets."""
        return jnp.ones(count, bool)


class Minimal(Start):
    """Every input connected to every output, and no hidden node: the paper's start."""


class Sparse(Start):
    """Each genome has its own random `density` of the minimal start's connections."""

    density: Probability = 0.1

    def present(self, key: Array, count: int) -> Array:
        return jax.random.bernoulli(key, self.density, (count,))


class Layered(Start):
    """Hidden layers of the given sizes, each connected fully to the next."""

    hidden: tuple[Size, ...] = static((8,))

    def layers(self) -> tuple[int, ...]:
        return self.hidden


class Dense(Start):
    """One layer of `hidden` nodes, and direct connections from the inputs to the outputs too."""

    hidden: Count = static(4)

    def layers(self) -> tuple[int, ...]:
        return (self.hidden,) if self.hidden else ()

    def blocks(self, layers: list[np.ndarray]) -> list[Block]:
        return [Block(np.concatenate(layers[:end]), layers[end]) for end in range(1, len(layers))]
