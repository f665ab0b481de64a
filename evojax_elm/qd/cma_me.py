"""CMA-ME."""

import jax.numpy as jnp
from jax import Array

from evojax_elm.core.evaluation import Evaluation
from evojax_elm.es.cma.rates import Rates
from evojax_elm.es.cma.update import Gaussian
from evojax_elm.es.noise import Noise
from evojax_elm.qd.archive import Placement
from evojax_elm.qd.emitters import CMAEmitters, EmitterState, by_novelty_then_gain


class CMAME(CMAEmitters):
    """Improvement emitters (Fontaine et al., 2020).

    The parents of an update are the candidates that improved the archive, with those that filled
    an empty cell first. An emitter with none starts again.
    """

    def judge(
        self, state: EmitterState, evaluation: Evaluation, placed: Placement
    ) -> tuple[EmitterState, Array]:
        return state, by_novelty_then_gain(evaluation, placed, self._count)

    def adapted(self, gaussian: Gaussian, noise: Noise, value: Array, improves: Array) -> Gaussian:
        # The better half of twice as many, and no lesson from the others.
        size, dims = 2 * jnp.maximum(improves.sum(dtype=jnp.int32), 1), len(gaussian.mean)
        rates = Rates.of(dims, size, 2 * len(value), gaussian.shape.rates)
        rates = rates.replace(negative=jnp.zeros_like(rates.negative))
        return super().adapted(gaussian.replace(rates=rates), noise, value, improves)

    def is_spent(self, improves: Array) -> Array:
        return ~improves.any(1)
