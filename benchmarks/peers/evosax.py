"""evosax, with whole runs in one scan, and rollouts that skip gymnax's automatic reset.

It gets JAX's default key, with which it is faster than with a Philox one.
"""

import functools

import gymnax
import jax
import jax.numpy as jnp
import optax
from evosax.algorithms import CMA_ES, Open_ES

from benchmarks.es.search import Policy
from benchmarks.es.workloads import Workload
from evojax_elm.core.trees import strongly_typed

_STEPS, _FRESH_EPISODES = 500, 160


class Search:
    def __init__(self, workload: Workload) -> None:
        self.workload, size = workload, workload.population
        start = self._start(jax.random.key(0))
        if workload.learning_rate:
            self.es = Open_ES(
                size,
                start,
                optimizer=optax.adam(workload.learning_rate),
                std_schedule=optax.constant_schedule(workload.sigma),
            )
            self.params = self.es.default_params
        else:
            self.es = CMA_ES(size, start)
            self.params = self.es.default_params.replace(std_init=workload.sigma)

    def restart(self, seed: int) -> None:
        self.key, key = jax.random.split(jax.random.key(seed))
        self.state = strongly_typed(self.es.init(key, self._start(key), self.params))

    def advance(self, generations: int) -> None:
        self.key, self.state = jax.block_until_ready(self.scan(self.key, self.state, generations))

    def score(self) -> float:
        return float(self._score(self.key, self.state))

    def sizes(self) -> None:
        return None

    @functools.partial(jax.jit, static_argnums=(0, 3))
    def scan(self, key, state, generations):
        def generation(state, key):
            ask_key, task_key, tell_key = jax.random.split(key, 3)
            population, state = self.es.ask(ask_key, state, self.params)
            keys = jax.random.split(task_key, self.workload.population)
            costs = jax.vmap(self._cost)(keys, population)
            return self.es.tell(tell_key, population, costs, state, self.params)[0], None

        keys = jax.random.split(key, 1 + generations)
        return keys[0], jax.lax.scan(generation, state, keys[1:])[0]

    @functools.partial(jax.jit, static_argnums=0)
    def _score(self, key, state):
        mean = self.es.get_mean(state)
        if not self.workload.hidden:
            return -jnp.minimum(state.best_fitness, self._cost(key, mean))
        keys = jax.random.split(key, _FRESH_EPISODES)
        return -jax.vmap(self._cost, (0, None))(keys, mean).sum() / _FRESH_EPISODES

    def _start(self, key):
        if self.workload.hidden:
            return Policy(self.workload.hidden).init(key, jnp.zeros(4))
        return jnp.full(self.workload.dims, self.workload.start)

    def _cost(self, key, solution):
        if not self.workload.hidden:
            return self.workload.function(solution)
        environment, params = gymnax.make("CartPole-v1")

        def step(carry, _):
            seen, state, running, total = carry
            left, right = Policy(self.workload.hidden).apply(solution, seen)
            action = (right > left).astype(int)
            seen, state, reward, done, _ = environment.step_env(key, state, action, params)
            return (seen, state, running & ~done, total + jnp.where(running, reward, 0)), None

        start = *environment.reset_env(key, params), True, 0.0
        return -jax.lax.scan(step, start, length=_STEPS)[0][-1]
