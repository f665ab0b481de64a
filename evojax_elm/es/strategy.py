"""What all evolution strategies share: the space, bounds, weight decay, and staying finite."""

import abc
import functools
from typing import Annotated, Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
import pydantic
from jax import Array

from evojax_elm.core.algorithm import Algorithm
from evojax_elm.core.batches import batch_for, map_in_batches
from evojax_elm.core.compiling import jit_without_copies
from evojax_elm.core.encoding import Encoding, Metrics
from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.evaluation import population_evaluation
from evojax_elm.core.lanes import computed_if
from evojax_elm.core.random import fast_key, split
from evojax_elm.core.settings import NonNegative, Positive, Size
from evojax_elm.core.spec import NetworkSpec, Spec, VectorSpec, checked_parameters
from evojax_elm.core.struct import Struct, static
from evojax_elm.core.trees import cast_like, is_traced, total_size
from evojax_elm.encodings.defaults import default_encoding
from evojax_elm.es.noise import Noise
from evojax_elm.es.space import Space, check_real


class Search(Struct):
    """What a strategy learns. Each adds its own fields.

    Attributes:
        mean: A flat point.
        sigma: The step size: one, or one for each coordinate.
    """

    mean: Array
    sigma: Array


class StrategyState(Struct):
    """`noise` is that of the last `ask`. `given_sigma` tells when the user has changed theirs."""

    search: Any
    noise: Noise
    space: Space
    given_sigma: Array

    @property
    def mean(self) -> Any:
        """The genome at the centre of the search."""
        genome = Space.genome
        for _ in self.search.mean.shape[:-1]:  # A sweep adds leading axes.
            genome = jax.vmap(genome)
        return genome(self.space, self.search.mean)

    @property
    def sigma(self) -> Array:
        return self.search.sigma


class Strategy(Algorithm):
    """A search over real numbers. A candidate is only its index: the state holds the rest.

    Attributes:
        encoding: Any whose genome is a pytree of floats. By default the task's own array or
            pytree, or a small `MLP`.
        sigma: The first step size, along the widest coordinate if there are bounds. By default it
            follows the bounds, or the size of the first parameters.
        init_mean: Where to start: a genome, or one number for all. By default the encoding draws.
        weight_decay: Ranks rest on fitness minus this times the genome's mean square.
    """

    relative_sigma: ClassVar[float] = 1.0  # The default `sigma`, as a share of the space's scale.

    population_size: Annotated[Size, pydantic.Field(ge=4)] = static(128)
    encoding: Encoding | None = None
    sigma: Positive | None = None
    init_mean: Any = None
    weight_decay: NonNegative | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.init_mean is not None:
            name = f"{type(self).__name__}.init_mean"
            self._set(init_mean=checked_parameters(name, self.init_mean))

    @abc.abstractmethod
    def start(self, key: Array, space: Space, mean: Array, sigma: Array) -> Search:
        """The search before the first generation."""

    @abc.abstractmethod
    def point(self, state: StrategyState, index: Array) -> Array:
        """One candidate's point."""

    @abc.abstractmethod
    def update(self, key: Array, state: StrategyState, fitness: Array) -> Search:
        """The search after a generation. Invalid fitness is −∞."""

    def noise_shape(self, space: Space, search: Any) -> tuple[int, int]:
        """How many rows of noise a generation needs, and their length."""
        return self.population_size, space.dims

    def prepared(self, key: Array, search: Any) -> Search:
        """The search with whatever else a generation draws. `key` also drew the noise."""
        return search

    def learns_from(self, fitness: Array) -> Array:
        """Whether to update at all. Equal fitness says nothing, so a converged search rests."""
        return fitness.max() > fitness.min()

    def diagnostics(self, search: Any) -> Metrics:
        return {"sigma": search.sigma.max()}

    def for_spec(self, spec: Spec) -> Self:
        return self if self.encoding else self._with(encoding=default_encoding(spec))

    @jax.jit
    def init(self, key: Array, spec: Spec) -> StrategyState:
        self.check_spec(spec)
        self = self.for_spec(spec)
        mean_key, search_key, noise_key = split(fast_key(key), 3)
        genome = self.first_genome(mean_key, spec)
        space = Space.of(spec, genome)
        mean = space.point(genome)
        sigma = self.relative_sigma * space.scale(mean) if self.sigma is None else self.sigma
        search = self.start(search_key, space, mean, space.limited(jnp.asarray(sigma, float)))
        noise = Noise.draw(noise_key, *self.noise_shape(space, search))
        return StrategyState(
            search=search, noise=noise, space=space, given_sigma=jnp.asarray(sigma, float)
        )

    @jit_without_copies
    def ask(self, key: Array, state: StrategyState) -> tuple[Array, StrategyState]:
        self, key, search = self.for_spec(state.space.spec), fast_key(key), state.search
        if self.sigma is not None:
            sigma = state.space.limited(search.sigma * (self.sigma / state.given_sigma))
            search = search.replace(sigma=sigma)
            state = state.replace(given_sigma=jnp.asarray(self.sigma, float))
        state = state.replace(search=self.prepared(key, search), noise=state.noise.redrawn(key))
        return jnp.arange(self.population_size, dtype=jnp.int32), state

    @jit_without_copies
    def tell(
        self, key: Array, state: StrategyState, candidates: Array, evaluation: Any
    ) -> tuple[StrategyState, Metrics]:
        self = self.for_spec(state.space.spec)
        fitness = population_evaluation(evaluation, self.population_size).fitness
        _check_candidates(candidates, self.population_size)
        fitness = jnp.empty_like(fitness).at[candidates].set(fitness)
        if self.weight_decay is not None:
            fitness -= self.weight_decay * self._mean_squares(state)

        def updated() -> Search:
            search = self.update(fast_key(key), state, fitness)
            return cast_like(search.replace(sigma=state.space.limited(search.sigma)), state.search)

        search = computed_if(self.learns_from(fitness), updated, state.search)
        return state.replace(search=search), self.diagnostics(search)

    def genome(self, state: StrategyState, candidate: Array) -> Any:
        return state.space.genome(self.for_spec(state.space.spec).point(state, candidate))

    def phenotype(self, state: StrategyState, genome: Any) -> Any:
        return self.encoding_for(state.space.spec).develop(genome, state.space.spec)

    def nominees(self, key: Array, state: StrategyState) -> Any:
        return jax.tree.map(lambda leaf: leaf[None], state.mean)

    def footprint(self, state: StrategyState) -> int:
        return state.noise.length

    def mean_square(self, state: StrategyState, index: Array) -> Array:
        leaves = jax.tree.leaves(self.genome(state, index))
        return jnp.stack([jnp.square(x).sum(dtype=float) for x in leaves]).sum() / state.space.dims

    def first_genome(self, key: Array, spec: Spec) -> Any:
        drawn = self.encoding_for(spec).sample(key, spec)
        return drawn if self.init_mean is None else _shaped_like(self.init_mean, drawn)

    def check_spec(self, spec: Spec, task: str = "the task") -> None:
        super().check_spec(spec, task)
        self.encoding_for(spec).check_spec(spec, task)
        remedy = "use MLP, Flax or Apply, or graph.Weights for a fixed graph"
        remedy = remedy if isinstance(spec, NetworkSpec) else f"try {spec.remedy}"
        check_real(_first_genome.eval_shape(self, spec), type(self).__name__, remedy)
        if isinstance(spec, VectorSpec) and _outside(self.init_mean, spec.bounds):
            raise ConfigurationError(f"init_mean is outside the bounds of {task}; move it inside")

    def dims(self, spec: Spec) -> int:
        """How many numbers are searched."""
        return total_size(_first_genome.eval_shape(self, spec))

    def encoding_for(self, spec: Spec) -> Encoding:
        return self.encoding or default_encoding(spec)

    def _mean_squares(self, state: StrategyState) -> Array:
        one = jax.vmap(functools.partial(self.mean_square, state))
        everyone = jnp.arange(self.population_size, dtype=jnp.int32)
        return map_in_batches(one, everyone, batch_for(self.footprint(state)))


@jax.jit
def _first_genome(strategy: Strategy, spec: Spec) -> Any:
    return strategy.first_genome(jax.random.key(0), spec)


def _shaped_like(given: Any, genome: Any) -> Any:
    """`init_mean` as a genome."""
    if jax.tree_util.all_leaves([given]) and jnp.ndim(given) == 0:
        return jax.tree.map(lambda leaf: jnp.full_like(leaf, given), genome)
    has, needs = jax.tree.map(jnp.shape, (given, genome))
    if has != needs:
        raise ConfigurationError(
            f"init_mean has shape {has}; give one number, or a genome of shape {needs}"
        )
    return jax.tree.map(lambda leaf, like: jnp.asarray(leaf, like.dtype), given, genome)


def _outside(mean: Any, bounds: Any) -> bool:
    if mean is None or bounds is None or is_traced((mean, bounds)):
        return False
    return bool(np.any(np.asarray(mean) < bounds[0]) or np.any(np.asarray(mean) > bounds[1]))


def _check_candidates(candidates: Any, size: int) -> None:
    shape = getattr(candidates, "shape", None)
    if shape != (size,) or not jnp.issubdtype(candidates.dtype, jnp.integer):
        raise ConfigurationError(
            "tell takes the candidates that ask gave, which are indices; pass those, not the "
            "genomes or phenotypes made from them"
        )
