"""The CMA update as an algorithm, with or without restarts."""

import math
from typing import Annotated, Any, ClassVar, Self

import jax
import jax.numpy as jnp
import pydantic
from jax import Array

from evojax_elm.core.encoding import Metrics
from evojax_elm.core.evaluation import storable
from evojax_elm.core.random import from_words, split
from evojax_elm.core.settings import Size
from evojax_elm.core.spec import Spec
from evojax_elm.core.struct import static
from evojax_elm.core.trees import cast_like
from evojax_elm.es.cma.restarts import IPOP, Progress, Record
from evojax_elm.es.cma.shapes import Shape
from evojax_elm.es.cma.update import Gaussian, Sums
from evojax_elm.es.space import Space
from evojax_elm.es.strategy import Search, Strategy, StrategyState


class Restarting(Gaussian):
    """Gathers the generations of one update: their fitness, and the keys of their noise."""

    keys: Array  # uint32 [generations, 2]
    fitness: Array  # [generations, population_size]
    gathered: Array
    progress: Progress
    record: Record


class AdaptingStrategy(Strategy):
    """Adapts its step size by cumulation, and its shape from good and bad samples.

    Attributes:
        population_size: By default 4 + ⌊3 ln n⌋.
        restarts: `IPOP()` or `BIPOP()`. Each restart begins at `init_mean`, or at a new draw.
    """

    kind: ClassVar[type[Shape]]

    population_size: Annotated[Size, pydantic.Field(ge=4)] | None = static(None)  # type: ignore[assignment]
    restarts: IPOP | None = None

    def for_spec(self, spec: Spec) -> Self:
        size = self.population_size or 4 + int(3 * math.log(self.dims(spec)))
        return super().for_spec(spec)._with(population_size=size)

    def start(self, key: Array, space: Space, mean: Array, sigma: Array) -> Search:
        return self._started(mean, sigma, jnp.int32(1), Record.first())

    def prepared(self, key: Array, search: Any) -> Search:
        if self.restarts is None:
            return search
        return search.replace(keys=search.keys.at[search.gathered].set(jax.random.key_data(key)))

    def point(self, state: StrategyState, index: Array) -> Array:
        earlier = state.search.gathered * self._size if self.restarts else 0
        return state.search.point(state.noise.row(index), earlier + index)

    def learns_from(self, fitness: Array) -> Array:
        return jnp.isfinite(fitness).any() if self.restarts else super().learns_from(fitness)

    def update(self, key: Array, state: StrategyState, fitness: Array) -> Search:
        search = state.search
        if self.restarts is None:
            return search.updated(search.sums(state.noise, fitness, fitness))
        record = search.record
        # The first search counts for neither side.
        counts = jnp.where(record.is_large, 1, -1) * (record.restarts > 0)
        search = search.replace(
            fitness=search.fitness.at[search.gathered].set(storable(fitness)),
            gathered=search.gathered + 1,
            record=record.replace(lead=record.lead + counts),
        )
        search = cast_like(search, state.search)
        complete = search.gathered * len(fitness) == search.rates.size
        state = state.replace(search=search)
        return jax.lax.cond(complete, lambda: self._after_gathering(key, state), lambda: search)

    def diagnostics(self, search: Any) -> Metrics:
        more = {"restarts": search.record.restarts} if self.restarts else {}
        return super().diagnostics(search) | more

    @property
    def _size(self) -> int:
        assert self.population_size is not None
        return self.population_size

    @property
    def _most_generations(self) -> int:
        return max(self.restarts.max_population // self._size, 1) if self.restarts else 1

    def _started(self, mean: Array, sigma: Array, generations: Array, record: Record) -> Any:
        size, most = self._size, self._most_generations
        search = Gaussian.start(self.kind, mean, sigma, generations * size, most * size)
        if self.restarts is None:
            return search
        return Restarting(
            **vars(search),
            keys=jnp.zeros((most, 2), jnp.uint32),
            fitness=storable(jnp.full((most, size), -jnp.inf)),
            gathered=jnp.int32(0),
            progress=Progress.none(),
            record=record,
        )

    def _after_gathering(self, key: Array, state: StrategyState) -> Restarting:
        old = state.search
        everyone = old.fitness.ravel()

        def sums(generation: Array) -> Sums:
            noise = state.noise.redrawn(from_words(old.keys[generation]))
            return old.sums(noise, old.fitness[generation], everyone, generation * self._size)

        nothing = jax.tree.map(jnp.zeros_like, jax.eval_shape(sums, jnp.int32(0)))
        total = jax.lax.fori_loop(
            0, old.gathered, lambda i, total: jax.tree.map(jnp.add, total, sums(i)), nothing
        )
        worst = jnp.where(jnp.arange(len(everyone)) < old.rates.size, everyone, jnp.inf).min()
        search = old.updated(total).replace(
            gathered=jnp.int32(0), progress=old.progress.after(everyone.max(), worst)
        )
        search = cast_like(search, old)

        def restarted() -> Restarting:
            assert self.restarts is not None
            plan_key, mean_key = split(key)
            record, size, factor = self.restarts.next(plan_key, old.record, self._most_generations)
            mean = state.space.point(self.first_genome(mean_key, state.space.spec))
            return cast_like(self._started(mean, state.given_sigma * factor, size, record), old)

        stalled = search.progress.stalled(search, state.given_sigma)
        return jax.lax.cond(stalled, restarted, lambda: search)
