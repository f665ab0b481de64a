"""A model that needs no training, and whose predictions are exact."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.spec import checked_parameters
from evojax_elm.core.struct import static
from evojax_elm.diffusion.layout import Layout
from evojax_elm.diffusion.models import BaseModel
from evojax_elm.diffusion.schedules import Prediction


class GaussianMixture(BaseModel):
    """Data from Σ wₖ N(μₖ, Σₖ). The default is ½N(0, 1) + ½N(3, 0.4²).

    Attributes:
        weights: [modes], in any unit.
        means: [modes, dims]; or [modes], for states of shape (1,).
        covariances: [modes, dims, dims]; or variances, [modes, dims] or [modes].
    """

    predicts: Prediction = static("score")
    weights: Any = (0.5, 0.5)
    means: Any = (0.0, 3.0)
    covariances: Any = (1.0, 0.16)

    def __post_init__(self) -> None:
        super().__post_init__()
        weights, means, covariances = (
            _array(name, getattr(self, name)) for name in ("weights", "means", "covariances")
        )
        means = means[:, None] if means.ndim == 1 else means
        modes, dims = weights.size, means.shape[-1] if means.ndim else 0
        allowed = (modes,), (modes, dims), (modes, dims, dims)
        if (weights.shape, means.shape) != allowed[:2] or covariances.shape not in allowed:
            raise ConfigurationError(
                f"weights, means and covariances have shapes {weights.shape}, {means.shape} and "
                f"{covariances.shape}; give [modes], [modes, dims] and [modes, dims, dims]"
            )
        if covariances.ndim < 3:
            covariances = covariances.reshape(modes, -1, 1) * np.eye(dims, dtype=means.dtype)
        if not any(isinstance(x, jax.core.Tracer) for x in (weights, covariances)):
            _check_values(np.asarray(weights), np.asarray(covariances))
        self._set(weights=weights, means=means, covariances=covariances)

    @property
    def layout(self) -> Layout:
        return Layout.of(self.means.shape[-1])

    def __call__(self, x: Array, t: Array) -> Array:
        moment, identity = self.schedule.at(t), jnp.eye(self.layout.dims)
        # These depend on the time alone, so `vmap` computes them once for all samples.
        spreads = moment.alpha**2 * self.covariances + moment.beta**2 * identity
        precisions, log_volumes = jnp.linalg.inv(spreads), jnp.linalg.slogdet(spreads)[1]

        offsets = x - moment.alpha * self.means
        pulls = _times(precisions, offsets)
        distances = (offsets * pulls).sum(1)
        shares = jax.nn.softmax(jnp.log(self.weights) - (log_volumes + distances) / 2)[:, None]
        data = (shares * (self.means + moment.alpha * _times(self.covariances, pulls))).sum(0)
        return moment.output(self.predicts, data, moment.beta * (shares * pulls).sum(0))


def _times(matrices: Array, vectors: Array) -> Array:
    return jnp.einsum("kij,kj->ki", matrices, vectors, precision="highest")


def _array(name: str, value: Any) -> Any:
    name = f"GaussianMixture.{name}"
    if isinstance(value, dict | None):
        raise ConfigurationError(f"{name} is {value!r}; give an array, with a row for each mode")
    parts = checked_parameters(name, value)
    return parts if hasattr(parts, "shape") else jnp.asarray(parts)


def _check_values(weights: np.ndarray, covariances: np.ndarray) -> None:
    if weights.min() < 0 or weights.sum() == 0:
        raise ConfigurationError(
            f"GaussianMixture.weights is {weights}; none may be negative, and one must be positive"
        )
    slack = 1e-5 * np.abs(covariances).max()
    symmetric = np.allclose(covariances, covariances.mT, atol=slack)
    if not symmetric or np.linalg.eigvalsh(covariances).min() < -slack:
        raise ConfigurationError(
            "GaussianMixture.covariances must be symmetric, with no negative eigenvalue; "
            "give A @ A.T for a factor A"
        )
