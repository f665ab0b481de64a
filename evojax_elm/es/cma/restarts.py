"""When a search has stalled, and what the next one looks like."""

import jax.numpy as jnp
from jax import Array

from evojax_elm.core.evaluation import storable
from evojax_elm.core.random import uniform
from evojax_elm.core.settings import Settings, Size
from evojax_elm.core.struct import Struct, static
from evojax_elm.es.cma.update import Gaussian

_FLAT_UPDATES = 3
_ROUNDING = 4  # Differences within so many units in the last place are not progress.


class Progress(Struct):
    """Of one search between two restarts."""

    best: Array
    unimproved: Array
    flat: Array

    @classmethod
    def none(cls) -> Progress:
        return cls(best=storable(-jnp.inf), unimproved=jnp.int32(0), flat=jnp.int32(0))

    def after(self, best: Array, worst: Array) -> Progress:
        rounding = _ROUNDING * jnp.finfo(best.dtype).eps * jnp.abs(best)
        return Progress(
            best=jnp.maximum(best, self.best),
            unimproved=jnp.where(best - rounding > self.best, 0, self.unimproved + 1),
            flat=jnp.where(best - rounding <= worst, self.flat + 1, 0),
        )

    def stalled(self, search: Gaussian, first_sigma: Array) -> Array:
        eps = jnp.finfo(search.mean.dtype).eps
        smallest = jnp.maximum(eps / 4 * jnp.abs(search.mean).mean(), 1e-12 * first_sigma)
        patience = 120 + 30 * len(search.mean) / search.rates.size
        return (
            (self.flat >= _FLAT_UPDATES) | (self.unimproved > patience) | (search.sigma < smallest)
        )


class Record(Struct):
    """Of all searches so far.

    Attributes:
        large: The size of the last large search, in multiples of `population_size`.
        lead: How many more generations large searches have had than small ones.
    """

    restarts: Array
    large: Array
    lead: Array
    is_large: Array

    @classmethod
    def first(cls) -> Record:
        zero = jnp.int32(0)
        return cls(restarts=zero, large=zero + 1, lead=zero, is_large=jnp.asarray(True))


class IPOP(Settings):
    """Restart with twice the population (Auger and Hansen, 2005).

    A larger population is spread over several generations of `population_size`, so no shape
    changes, nothing compiles again, and restarts work under `evolve` and `vmap`.

    Attributes:
        max_population: Where the doubling ends.
    """

    max_population: Size = static(4096)

    def next(self, key: Array, record: Record, most: int) -> tuple[Record, Array, Array]:
        """The new record, the next search's size as a multiple up to `most`, and a sigma factor."""
        large = jnp.minimum(2 * record.large, most)
        record = record.replace(restarts=record.restarts + 1, large=large, is_large=True)
        return record, large, jnp.ones(())


class BIPOP(IPOP):
    """Splits the budget between IPOP and small searches with a small sigma (Hansen, 2009)."""

    def next(self, key: Array, record: Record, most: int) -> tuple[Record, Array, Array]:
        doubled, large, _ = super().next(key, record, most)
        size_draw, sigma_draw = uniform(key, 2)
        small = jnp.maximum((record.large / 2) ** size_draw**2, 1).astype(jnp.int32)
        is_large = (record.lead <= 0) | (record.restarts == 0)
        record = doubled.replace(large=jnp.where(is_large, large, record.large), is_large=is_large)
        return record, jnp.where(is_large, large, small), jnp.where(is_large, 1, 0.01**sigma_draw)
