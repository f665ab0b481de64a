"""Paths from noise x₀ at t = 0 to data x₁ at t = 1: xₜ = αx₁ + βx₀."""

import abc
from typing import Annotated, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pydantic
from jax import Array
from jax.typing import ArrayLike

from evojax_elm.core.settings import Positive, Settings
from evojax_elm.core.struct import static

Prediction = Literal["score", "epsilon", "endpoint", "velocity", "v"]
_Variance = Annotated[float, pydantic.Field(gt=0, lt=1)]


class Moment(NamedTuple):
    """A schedule at one time. All conversion between kinds of prediction is here."""

    alpha: Array
    beta: Array
    alpha_dot: Array
    beta_dot: Array

    @property
    def eta(self) -> Array:
        return self.beta * (self.alpha_dot / self.alpha * self.beta - self.beta_dot)

    @property
    def memoryless_sigma(self) -> Array:
        """The noise level at which the end of a path is independent of its start."""
        return jnp.sqrt(2 * self.eta)

    def output(self, predicts: Prediction, data: Array, noise: Array) -> Array:
        """What a model of this kind returns, if it expects this x₁ and x₀."""
        of_data, of_noise = self._mix(predicts)
        return of_data * data + of_noise * noise

    def separate(self, predicts: Prediction, output: Array, x: Array) -> tuple[Array, Array]:
        """The x₁ and x₀ that a model expects, if it returns this at `x`."""
        of_data, of_noise = self._mix(predicts)
        determinant = of_data * self.beta - of_noise * self.alpha
        return (
            (self.beta * output - of_noise * x) / determinant,
            (of_data * x - self.alpha * output) / determinant,
        )

    def _mix(self, predicts: Prediction) -> tuple[Array | float, Array | float]:
        mixes: dict[Prediction, tuple[Array | float, Array | float]] = {
            "endpoint": (1, 0),
            "epsilon": (0, 1),
            "score": (0, -1 / self.beta),
            "velocity": (self.alpha_dot, self.beta_dot),
            "v": (-self.beta, self.alpha),
        }
        return mixes[predicts]


class Schedule(Settings, abc.ABC):
    """A subclass needs `weights`; their derivatives are automatic."""

    @abc.abstractmethod
    def weights(self, t: Array) -> tuple[Array, Array]:
        """α and β, element by element. α/β must rise with t, and β be 0 at t = 1."""

    def at(self, t: ArrayLike) -> Moment:
        t = jnp.asarray(t, float)
        values, rates = jax.jvp(self.weights, (t,), (jnp.ones_like(t),))
        return Moment(*values, *rates)


class Linear(Schedule):
    """α = t, β = 1 − t: the path of flow matching."""

    def weights(self, t: Array) -> tuple[Array, Array]:
        return t, 1 - t


class Cosine(Schedule):
    """α = sin²(πt^ν/2), β = 1 − α."""

    nu: Positive = static(1.0)

    def weights(self, t: Array) -> tuple[Array, Array]:
        # 1 − α would round to nothing in the last steps.
        share = t**self.nu
        return jnp.sin(jnp.pi / 2 * share) ** 2, jnp.sin(jnp.pi / 2 * (1 - share)) ** 2


class DDPM(Schedule):
    """α = √ᾱ, β = √(1 − ᾱ), with log ᾱ linear between the entries of a table.

    Attributes:
        betas: The variance that each step of the forward process adds, from the data's end. By
            default 1,000, evenly from 1e-4 to 0.02.
    """

    betas: Annotated[tuple[_Variance, ...], pydantic.Field(min_length=2)] | None = static(None)

    def __post_init__(self) -> None:
        if isinstance(self.betas, np.ndarray | jax.Array):
            self._set(betas=self.betas.tolist())
        super().__post_init__()

    def weights(self, t: Array) -> tuple[Array, Array]:
        logs = np.append(0, np.cumsum(np.log1p(-self._table)))
        log_alpha_bar = jnp.interp(1 - t, jnp.linspace(0, 1, len(logs)), jnp.asarray(logs, float))
        return jnp.exp(log_alpha_bar / 2), jnp.sqrt(-jnp.expm1(log_alpha_bar))

    def timestep(self, t: ArrayLike) -> Array:
        """The nearest entry of the table, which is what a DDPM's network takes for the time."""
        return jnp.maximum(jnp.round((1 - jnp.asarray(t, float)) * len(self._table)) - 1, 0)

    @property
    def _table(self) -> np.ndarray:
        return np.linspace(1e-4, 0.02, 1000) if self.betas is None else np.array(self.betas)
