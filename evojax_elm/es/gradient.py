"""Strategies that estimate a gradient from antithetic pairs."""

import abc
from collections.abc import Callable
from typing import Any, ClassVar

import jax.numpy as jnp
from jax import Array

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.ranks import centred_ranks
from evojax_elm.core.settings import Fraction, Positive
from evojax_elm.core.struct import static
from evojax_elm.es.space import Space
from evojax_elm.es.strategy import Search, Strategy, StrategyState


class PairedStrategy(Strategy):
    """The first one or two candidates are the mean itself, which in many dimensions is far better
    than any sample. The others come in pairs, at mean ± sigma × noise.

    Attributes:
        sigma_decay: The factor on `sigma` after each update.
    """

    relative_sigma: ClassVar[float] = 0.3

    sigma_decay: Fraction = 1.0

    @property
    def unpaired(self) -> int:
        return 2 - self.population_size % 2

    @property
    def pairs(self) -> int:
        return (self.population_size - self.unpaired) // 2

    def noise_shape(self, space: Space, search: Any) -> tuple[int, int]:
        return self.pairs, space.dims

    def row_and_sign(self, index: Array) -> tuple[Array, Array]:
        place = index - self.unpaired
        return jnp.maximum(place, 0) // 2, jnp.where(place < 0, 0.0, 1.0 - 2 * (place % 2))

    def point(self, state: StrategyState, index: Array) -> Array:
        row, sign = self.row_and_sign(index)
        return state.search.mean + sign * state.search.sigma * state.noise.row(row)

    def paired_ranks(self, fitness: Array) -> tuple[Array, Array]:
        """The centred ranks on the plus side of each pair, and on the minus side."""
        ranks = centred_ranks(fitness[self.unpaired :])
        return ranks[::2], ranks[1::2]


class GradientSearch(Search):
    optimizer_state: Any


class GradientStrategy(PairedStrategy):
    """A paired strategy whose mean follows an Optax optimiser.

    Attributes:
        optimizer: A function of the learning rate, such as `optax.sgd`; or a ready
            transformation, such as `optax.sgd(0.1, momentum=0.9)`, which compiles again for each
            new instance.
        learning_rate: A number, or a schedule of the updates made. By default it follows `sigma`.
    """

    default_optimizer: ClassVar[str] = "adam"
    relative_rate: ClassVar[float] = 0.3  # The default learning rate, as a share of `sigma`.

    optimizer: Callable[..., Any] | tuple[Any, Any] | None = static(None)
    learning_rate: Positive | Callable[..., Any] | None = None

    def __post_init__(self) -> None:
        given = self.optimizer
        super().__post_init__()
        self._set(optimizer=given)  # The check makes a plain tuple of a transformation.
        if self._is_ready and not hasattr(given, "update"):
            raise ConfigurationError("optimizer must come from Optax, such as optax.adam")
        if self._is_ready and self.learning_rate is not None:
            raise ConfigurationError(
                "a ready optimizer has its own learning rate; leave learning_rate out, or pass "
                "the function that makes the optimizer, such as optax.adam"
            )

    @abc.abstractmethod
    def estimate(self, state: StrategyState, fitness: Array) -> tuple[Array, Array]:
        """The direction in which fitness rises, and the next `sigma` before its decay."""

    def start(self, key: Array, space: Space, mean: Array, sigma: Array) -> Search:
        return GradientSearch(mean=mean, sigma=sigma, optimizer_state=self._optimizer().init(mean))

    def update(self, key: Array, state: StrategyState, fitness: Array) -> Search:
        search = state.search
        ascent, sigma = self.estimate(state, fitness)
        step, optimizer_state = self._optimizer().update(
            -ascent, search.optimizer_state, search.mean
        )
        if self.learning_rate is None and not self._is_ready:
            step *= self.relative_rate * search.sigma
        return search.replace(
            mean=search.mean + step, sigma=sigma * self.sigma_decay, optimizer_state=optimizer_state
        )

    @property
    def _is_ready(self) -> bool:
        return isinstance(self.optimizer, tuple)

    def _optimizer(self) -> Any:
        import optax  # Too slow to load for those who never need it.

        if isinstance(self.optimizer, tuple):
            return self.optimizer
        make = self.optimizer or getattr(optax, self.default_optimizer)
        return make(1.0 if self.learning_rate is None else self.learning_rate)


def gradient(total: Array, samples: int, sigma: Array) -> Array:
    """Σ uᵢzᵢ as a gradient. The floor keeps its square finite once `sigma` has decayed away."""
    return total / (samples * jnp.maximum(sigma, 1e-12))
