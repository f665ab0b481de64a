"""evosax's CMA-ES on this library's BBOB functions, in one scan."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from evosax.algorithms import CMA_ES

from benchmarks.es.bbob import BUDGETS, DIMS, SIGMA

_SIZE = 4 + int(3 * np.log(DIMS))


def single(task, seed: int) -> np.ndarray:
    return np.asarray(_values(task, jax.random.key(seed))).ravel()


@jax.jit
def _values(task, key):
    es = CMA_ES(_SIZE, jnp.zeros(DIMS))
    params = es.default_params.replace(std_init=SIGMA)

    def generation(state, key):
        population, state = es.ask(key, state, params)
        costs = -jax.vmap(functools.partial(task.evaluate, None))(population).fitness
        return es.tell(key, population, costs, state, params)[0], costs

    keys = jax.random.split(key, 1 + BUDGETS[-1] // _SIZE)
    start = jax.random.normal(keys[0], (DIMS,))
    return jax.lax.scan(generation, es.init(keys[0], start, params), keys[1:])[1]
