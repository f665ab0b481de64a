"""CMA-MEGA."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.evaluation import Evaluation
from evojax_elm.core.random import split
from evojax_elm.core.settings import Positive
from evojax_elm.core.struct import Struct
from evojax_elm.core.trees import select
from evojax_elm.es.cma.update import Gaussian
from evojax_elm.es.noise import dot
from evojax_elm.qd.archive import Placement
from evojax_elm.qd.emitters import CMAEmitters, EmitterState, by_novelty_then_gain


class Roots(Struct):
    points: Array  # [emitters, dims]
    gradients: Array  # [emitters, 1 + descriptor, dims], each of length 1 or 0


class CMAMEGA(CMAEmitters):
    """Branches from a point along its gradients of fitness and descriptor (Fontaine et al., 2021).

    Each Gaussian is over the coefficients of those gradients, and an emitter's last candidate is
    its point itself. The task must be differentiable by `jax.grad`. With ask and tell by hand,
    call `state = mega.consult(key, state, task.evaluate)` before each `ask`.

    Attributes:
        sigma: Of the coefficients. By default 10 for an array without bounds.
        learning_rate: How far the point moves towards the weighted mean of its best branches.
    """

    learning_rate: Positive = 1.0

    @property
    def samples(self) -> int:
        return self._batch - 1

    def default_sigma(self, scale: Array) -> Array:
        return 10 * scale

    def started(self, state: EmitterState, points: Array) -> tuple[Gaussian, Any]:
        means = jnp.zeros((len(points), 1 + state.archive.descriptors.shape[1]))
        roots = Roots(points=points, gradients=jnp.zeros((*means.shape, points.shape[1])))
        return self.gaussians(means, state.sigma), roots

    def own_after_restarts(self, ends: Array, fresh: Any, old: Any) -> Any:
        return select(ends, fresh, old)

    def consult(self, key: Array, state: Any, evaluate: Callable[[Array, Any], Evaluation]) -> Any:
        def outcomes(key: Array, point: Array) -> Array:
            outcome = evaluate(key, self.phenotype(state, state.space.genome(point)))
            return jnp.append(outcome.fitness, outcome.descriptor)

        try:
            gradients = jax.vmap(jax.jacrev(outcomes, 1))(split(key, self._count), state.own.points)
        except ValueError as error:
            raise ConfigurationError(
                f"CMAMEGA cannot differentiate the task ({str(error).partition('. ')[0]}); "
                "use CMAMAE, which needs no gradients"
            ) from error
        lengths = jnp.linalg.norm(gradients, axis=2, keepdims=True)
        gradients = jnp.where(jnp.isfinite(lengths) & (lengths > 0), gradients / lengths, 0)
        return state.replace(own=state.own.replace(gradients=gradients))

    def points(self, state: EmitterState) -> Array:
        coefficients = jnp.pad(super().points(state), ((0, 0), (0, 1), (0, 0)))
        return state.own.points[:, None] + dot(coefficients, state.own.gradients)

    def judge(
        self, state: EmitterState, evaluation: Evaluation, placed: Placement
    ) -> tuple[EmitterState, Array]:
        return state, by_novelty_then_gain(evaluation, placed, self._count)

    def moved(self, state: EmitterState, value: Array, improves: Array) -> EmitterState:
        gaussians = jax.vmap(self.adapted)(state.gaussians, state.noise, value[:, :-1], improves)
        # The Gaussian's new mean is the weighted mean of the best coefficients.
        step = self.learning_rate * dot(gaussians.mean[:, None], state.own.gradients)[:, 0]
        step = jnp.where(jnp.isfinite(value).any(1, keepdims=True), step, 0)
        return state.replace(
            gaussians=gaussians.replace(sigma=jnp.minimum(gaussians.sigma, 1e6 * state.sigma)),
            own=state.own.replace(points=state.own.points + step),
        )

    def is_spent(self, improves: Array) -> Array:
        return ~improves.any(1)
