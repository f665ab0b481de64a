"""An algorithm and tasks that compile in a moment, for testing what surrounds them."""

import jax
import jax.numpy as jnp
import numpy as np

import evojax_elm as ex
from evojax_elm.core.random import without_key_type


class Climber(ex.Algorithm):
    """Moves its mean to the best of its Gaussian samples."""

    accepts = ex.VectorSpec
    population_size: int = ex.static(20)
    sigma: float = 0.3

    def init(self, key, spec):
        return {"mean": jax.random.normal(key, spec.shape)}

    def ask(self, key, state):
        noise = jax.random.normal(key, (self.population_size, *state["mean"].shape))
        return state["mean"] + self.sigma * noise, state

    def tell(self, key, state, candidates, evaluation):
        best = evaluation.fitness.argmax()
        mean = jnp.where(evaluation.valid[best], candidates[best], state["mean"])
        return {"mean": mean}, {"norm": jnp.linalg.norm(mean)}


def sphere(x):
    return jnp.sum(x**2)


def noisy_sphere(key, x):
    return sphere(x) + 3 * jax.random.normal(key)


SPHERE = ex.tasks.minimize(sphere, shape=5)
NOISY_SPHERE = ex.tasks.minimize(noisy_sphere, shape=5, noisy=True)


class Linear(ex.Network):
    weights: jax.Array

    def step(self, carry, x):
        return carry, self.weights @ x


def assert_trees_equal(first, second):
    jax.tree.map(np.testing.assert_array_equal, *jax.tree.map(without_key_type, (first, second)))


def assert_trees_close(first, second, tolerance=1e-5):
    def close(a, b):
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance)

    jax.tree.map(close, first, second)
