"""Variation of any pytree of floats. Each maps `(key, parents, parent_fitness)` to a child."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.flatten_util import ravel_pytree

from evojax_elm.core.encoding import Encoding, Variation
from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.random import fast_key, normal_from, split, uniform
from evojax_elm.core.settings import NonNegative, Positive, Settings
from evojax_elm.core.sharing import split_up
from evojax_elm.core.spec import Spec
from evojax_elm.core.struct import static
from evojax_elm.core.trees import cast_like, concatenate, pad_like, take


class Gaussian(Settings):
    """The first parent, plus normal noise of deviation `sigma`."""

    sigma: NonNegative = 0.5

    def __call__(self, key: Array, parents: Any, parent_fitness: Array) -> Any:
        return iso_line(key, parents, self.sigma)


class IsoLine(Settings):
    """Gaussian noise, and a random step along the line to the second parent.

    Elites tend to lie in a small part of space, which that line follows (Vassiliades and Mouret,
    2018).
    """

    iso_sigma: NonNegative = 0.5
    line_sigma: NonNegative = 0.2

    def __call__(self, key: Array, parents: Any, parent_fitness: Array) -> Any:
        return iso_line(key, parents, self.iso_sigma, self.line_sigma)


class Mixed(Settings):
    """Several variations, each for its share of a generation.

    Attributes:
        shares: In any unit; by default equal.
    """

    emitters: tuple[Variation, ...]
    shares: tuple[Positive, ...] | None = static(None)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.emitters or len(self.shares or self.emitters) != len(self.emitters):
            raise ConfigurationError("Mixed needs at least one emitter, and one share for each")
        plain = jax.tree_util.all_leaves
        wrapped = (jax.tree_util.Partial(one) if plain([one]) else one for one in self.emitters)
        self._set(emitters=tuple(wrapped))


class Parents(NamedTuple):
    """Those that may breed."""

    genomes: Any  # Along a leading axis. Their children have the same capacity.
    at: Callable[[Array], Any]  # As `breed` takes it.
    exist: Array


def offspring(
    key: Array,
    count: int,
    parents: Parents,
    encoding: Encoding,
    spec: Spec,
    variation: Variation | Mixed | None = None,
) -> Any:
    """So many children, within the spec's bounds; or new genomes, while there are no parents."""
    parent_key, child_key = split(fast_key(key))
    picks, keys = uniform(parent_key, count, 2), split(child_key, count)
    vary = variation or functools.partial(encoding.vary, spec=spec)

    def bred() -> Any:
        children = breed(vary, keys, picks, parents.at)
        return jax.vmap(lambda child: encoding.confine(child, spec))(children)

    def drawn() -> Any:
        genomes = split_up(jax.vmap(lambda key: encoding.sample(key, spec)), keys)
        return cast_like(pad_like(genomes, parents.genomes), parents.genomes)

    return jax.lax.cond(parents.exist, bred, drawn)


def breed(
    variation: Variation | Mixed, keys: Array, picks: Array, parents_at: Callable[[Array], Any]
) -> Any:
    """A child for each key, whose two picks `parents_at` turns into genomes and fitness."""
    if not isinstance(variation, Mixed):
        vary = jax.vmap(variation)

        def children(keys: Array, picks: Array) -> Any:
            parents, fitness = parents_at(picks)
            return cast_like(vary(keys, parents, fitness), take(parents, (slice(None), 0)))

        return split_up(children, keys, picks)
    shares = variation.shares or (1,) * len(variation.emitters)
    ends = [round(len(keys) * sum(shares[:i]) / sum(shares)) for i in range(len(shares) + 1)]
    return concatenate(
        *(
            breed(emitter, keys[start:end], picks[start:end], parents_at)
            for emitter, start, end in zip(variation.emitters, ends, ends[1:], strict=False)
            if end > start
        )
    )


def iso_line(key: Array, parents: Any, iso_sigma: Any, line_sigma: Any = None) -> Any:
    if not all(jnp.issubdtype(leaf.dtype, jnp.floating) for leaf in jax.tree.leaves(parents)):
        raise ConfigurationError(
            "Gaussian and IsoLine vary real numbers, which these genomes are not; leave emitter= "
            "out, so that the encoding's own variation is used"
        )
    first, rebuild = ravel_pytree(take(parents, 0))
    noise = normal_from(uniform(key, len(first) + (line_sigma is not None)))
    child = first + iso_sigma * noise[: len(first)]
    if line_sigma is not None:
        child += line_sigma * noise[-1] * (ravel_pytree(take(parents, -1))[0] - first)
    return rebuild(child.astype(first.dtype))
