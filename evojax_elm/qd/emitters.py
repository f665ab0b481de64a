"""What the CMA family shares: several Gaussians, each adapting to what improves the archive."""

import abc
from typing import Any, ClassVar, Literal

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.compiling import jit_without_copies
from evojax_elm.core.encoding import Metrics
from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.evaluation import Evaluation
from evojax_elm.core.memory import check_fits
from evojax_elm.core.random import fast_key, split, uniform
from evojax_elm.core.ranks import places
from evojax_elm.core.settings import Positive, Size
from evojax_elm.core.spec import Spec
from evojax_elm.core.struct import static
from evojax_elm.core.trees import cast_like, select
from evojax_elm.es.cma.shapes import Diagonal, Full, LimitedMemory, Shape
from evojax_elm.es.cma.update import Gaussian
from evojax_elm.es.noise import Noise
from evojax_elm.es.space import Space, check_real
from evojax_elm.qd.archive import Archive, Placement
from evojax_elm.qd.search import ArchiveSearch, ArchiveState

_SHAPES: dict[str, type[Shape]] = {"full": Full, "diagonal": Diagonal, "limited": LimitedMemory}
_MOST_FULL_DIMS, _SMALLEST_BATCH = 1000, 5


class EmitterState(ArchiveState):
    """`gaussians`, `noise` and `own` have the emitters along their first axis."""

    space: Space
    sigma: Array
    gaussians: Gaussian
    noise: Noise
    own: Any = None  # Whatever else a subclass keeps.


class CMAEmitters(ArchiveSearch):
    """An emitter that has converged starts again from a random elite.

    Attributes:
        emitters: How many share the population, equally.
        sigma: Each one's first step size. By default half the scale of the space: 0.5 for an
            array without bounds.
        covariance: As in `CMAES`, `SepCMAES` or `LMMAES`. By default "full" up to 1,000
            parameters, and "diagonal" beyond.
    """

    default_cells: ClassVar[int] = 10_000

    population_size: Size = static(540)
    emitters: Size | None = static(None)
    sigma: Positive | None = None
    covariance: Literal["full", "diagonal", "limited"] | None = static(None)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.population_size % self._count or self._batch < _SMALLEST_BATCH:
            raise ConfigurationError(
                f"population_size is {self.population_size}, for {self._count} emitters; make it "
                f"a multiple of them, with at least {_SMALLEST_BATCH} candidates for each"
            )

    @abc.abstractmethod
    def judge(
        self, state: EmitterState, evaluation: Evaluation, placed: Placement
    ) -> tuple[EmitterState, Array]:
        """The state with anything else learnt, and a value to rank each candidate by."""

    def adapted(self, gaussian: Gaussian, noise: Noise, value: Array, improves: Array) -> Gaussian:
        """One emitter's Gaussian after its candidates."""
        return gaussian.updated(gaussian.sums(noise, value, value))

    def is_spent(self, improves: Array) -> Array:
        """For each emitter: whether it starts again, though it has not converged."""
        return jnp.zeros(len(improves), bool)

    def started(self, state: EmitterState, points: Array) -> tuple[Gaussian, Any]:
        """New Gaussians at these points, and `own` to go with them."""
        return self.gaussians(points, state.sigma), state.own

    @jax.jit
    def init(self, key: Array, spec: Spec) -> EmitterState:
        archive, encoding = self.empty_archive(spec), self.encoding_for(spec)
        start_key, noise_key = split(fast_key(key))
        space = Space.of(spec, self.genome_shapes(spec))
        points = jax.vmap(lambda key: space.point(encoding.sample(key, spec)))(
            split(start_key, self._count)
        )
        sigma = self.default_sigma(space.scale(points)) if self.sigma is None else self.sigma
        unset: Any = None
        state = EmitterState(
            archive=archive,
            spec=spec,
            space=space,
            sigma=jnp.asarray(sigma, float),
            gaussians=unset,
            noise=unset,
        )
        gaussians, own = self.started(state.replace(own=self.first_own(state)), points)
        return state.replace(gaussians=gaussians, own=own, noise=self._noise(noise_key, gaussians))

    @jit_without_copies
    def ask(self, key: Array, state: EmitterState) -> tuple[Any, EmitterState]:
        state = state.replace(noise=self._noise(fast_key(key), state.gaussians))
        if self.sigma is not None:
            state = state.replace(sigma=jnp.asarray(self.sigma, float))
        points = self.points(state).reshape(self.population_size, -1)
        return jax.vmap(state.space.genome)(points), state

    @jit_without_copies
    def tell(
        self, key: Array, state: EmitterState, candidates: Any, evaluation: Any
    ) -> tuple[EmitterState, Metrics]:
        evaluation = self.described(evaluation)
        archive, placed = state.archive.insert(candidates, evaluation)
        state, value = self.judge(state, evaluation, placed)
        value = jnp.where(evaluation.valid, value, -jnp.inf)
        value, improves = (x.reshape(self._count, -1) for x in (value, placed.improves))
        moved = self.moved(state, value, improves)
        learns = value.max(1) > value.min(1)
        gaussians = select(learns, cast_like(moved.gaussians, state.gaussians), state.gaussians)
        state = moved.replace(archive=archive, gaussians=gaussians)

        converged = ~learns | (gaussians.sigma < 1e-7 * state.sigma)
        ends = (converged | self.is_spent(improves)) & evaluation.valid.any()
        state = self._restarted(fast_key(key), state, archive, ends)
        metrics = {"sigma": state.gaussians.sigma.mean(), "restarts": ends.sum(dtype=jnp.int32)}
        return state, self.diagnostics(archive, placed.improves) | metrics

    def default_sigma(self, scale: Array) -> Array:
        return scale / 2

    def first_own(self, state: EmitterState) -> Any:
        return None

    def points(self, state: EmitterState) -> Array:
        """[emitters, candidates, dims]."""
        return jax.vmap(Gaussian.samples)(state.gaussians, state.noise)

    def moved(self, state: EmitterState, value: Array, improves: Array) -> EmitterState:
        gaussians = jax.vmap(self.adapted)(state.gaussians, state.noise, value, improves)
        return state.replace(
            gaussians=gaussians.replace(sigma=state.space.limited(gaussians.sigma))
        )

    def gaussians(self, means: Array, sigma: Array) -> Gaussian:
        kind, size = self.kind(means.shape[1]), self.samples
        return jax.vmap(lambda mean: Gaussian.start(kind, mean, sigma, jnp.int32(size), 2 * size))(
            means
        )

    def kind(self, dims: int) -> type[Shape]:
        return _SHAPES[self.covariance or ("full" if dims <= _MOST_FULL_DIMS else "diagonal")]

    @property
    def samples(self) -> int:
        """Of each Gaussian in a generation."""
        return self._batch

    def check_spec(self, spec: Spec, task: str = "the task") -> None:
        super().check_spec(spec, task)
        genome = self.genome_shapes(spec)
        check_real(genome, type(self).__name__, "use MAPElites, or an encoding of real numbers")
        dims = Space.of(spec, genome).dims
        if self.covariance == "full":
            needed = 16 * self._count * dims**2
            check_fits(f"a full covariance of {dims:,} parameters", needed, 'use "diagonal"')

    @property
    def _count(self) -> int:
        """By default, as many as leaves each nearest 36 candidates."""
        size = self.population_size
        divisors = (count for count in range(1, size // 18 + 2) if size % count == 0)
        return self.emitters or min(divisors, key=lambda count: abs(size / count - 36))

    @property
    def _batch(self) -> int:
        return self.population_size // self._count

    def _noise(self, key: Array, gaussians: Gaussian) -> Noise:
        dims = gaussians.mean.shape[1]
        return jax.vmap(lambda key: Noise.draw(key, self.samples, dims))(split(key, self._count))

    def _restarted(
        self, key: Array, state: EmitterState, archive: Archive, ends: Array
    ) -> EmitterState:
        points = jax.vmap(state.space.point)(archive.draw(uniform(key, self._count)).genome)
        gaussians, own = cast_like(self.started(state, points), (state.gaussians, state.own))
        return state.replace(
            gaussians=select(ends, gaussians, state.gaussians),
            own=self.own_after_restarts(ends, own, state.own),
        )

    def own_after_restarts(self, ends: Array, fresh: Any, old: Any) -> Any:
        return old


def by_novelty_then_gain(evaluation: Evaluation, placed: Placement, emitters: int) -> Array:
    """Those that fill an empty cell first, by fitness; then the others, by their gain."""

    def ranked(is_new: Array, value: Array) -> Array:
        return len(value) * is_new - places(value)[0]

    value = jnp.where(placed.is_new, evaluation.fitness, evaluation.fitness - placed.rival)
    by_emitter = (x.reshape(emitters, -1) for x in (placed.is_new, value))
    return jax.vmap(ranked)(*by_emitter).ravel().astype(float)
