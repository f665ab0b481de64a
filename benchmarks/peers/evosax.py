"""evosax, with whole runs in one scan, and rollouts that skip gymnax's automatic reset.

It gets JAX's default key, with which it is faster than with a Philox one.
"""

import functools

import gymnax
import jax
import jax.numpy as jnp
import numpy as np
import optax
from evosax import algorithms
from evosax.algorithms.population_based.base import PopulationBasedAlgorithm

from benchmarks.es.workloads import Policy, Workload
from evojax_elm.core.trees import strongly_typed

_FRESH_EPISODES = 160
_NAMES = {"CMAES": "CMA_ES", "SepCMAES": "Sep_CMA_ES", "LMMAES": "LM_MA_ES"}
_NAMES |= dict.fromkeys(("OpenES", "LowRankES"), "Open_ES")


class Search:
    def __init__(self, workload: Workload) -> None:
        self.workload, options = workload, {}
        if workload.hidden:
            self.environment, self.physics = gymnax.make(workload.environment)
            outputs = 1 if workload.data else self.environment.num_actions
            self.policy = Policy(workload.hidden, outputs)
        if workload.learning_rate:
            options["optimizer"] = optax.adam(workload.learning_rate)
            options["std_schedule"] = optax.constant_schedule(workload.sigma)
        kind = getattr(algorithms, _NAMES.get(workload.strategy, workload.strategy))
        self.es = kind(workload.population, self._start(jax.random.key(0)), **options)
        self.params = self.es.default_params
        if hasattr(self.params, "std_init"):
            self.params = self.params.replace(std_init=workload.sigma)

    def restart(self, seed: int) -> None:
        self.key, key = jax.random.split(jax.random.key(seed))
        start = [self._start(key)]
        if isinstance(self.es, PopulationBasedAlgorithm):
            size = self.workload.population
            noise = jax.random.normal(key, (size, self.workload.dims))
            start = [start[0] + self.workload.sigma * noise, jnp.full(size, jnp.inf)]
        self.state = strongly_typed(self.es.init(key, *start, self.params))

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
            costs = self.costs(task_key, population)
            return self.es.tell(tell_key, population, costs, state, self.params)[0], None

        keys = jax.random.split(key, 1 + generations)
        return keys[0], jax.lax.scan(generation, state, keys[1:])[0]

    @functools.partial(jax.jit, static_argnums=0)
    def costs(self, key, population):
        return jax.vmap(self._cost)(jax.random.split(key, self.workload.population), population)

    @functools.partial(jax.jit, static_argnums=0)
    def _score(self, key, state):
        if isinstance(self.es, PopulationBasedAlgorithm):
            return -state.best_fitness
        mean = self.es.get_mean(state)
        if self.workload.function or self.workload.data:
            return -jnp.minimum(state.best_fitness, self._cost(key, mean))
        keys = jax.random.split(key, _FRESH_EPISODES)
        return -jax.vmap(self._cost, (0, None))(keys, mean).sum() / _FRESH_EPISODES

    def _start(self, key):
        if self.workload.function:
            return jnp.full(self.workload.dims, self.workload.start)
        if self.workload.data:
            return self.policy.init(key, self.workload.data[0][0])
        return self.policy.init(key, self.environment.reset_env(key, self.physics)[0])

    def _cost(self, key, solution):
        if self.workload.function:
            return self.workload.function(solution)
        if data := self.workload.data:
            return jnp.square(self.policy.apply(solution, data[0]) - data[1]).mean()
        environment, physics = self.environment, self.physics

        def step(carry, _):
            seen, state, running, total = carry
            outputs = self.policy.apply(solution, seen)
            action = (
                (outputs[1] > outputs[0]).astype(int) if len(outputs) == 2 else outputs.argmax()
            )
            seen, state, reward, done, _ = environment.step_env(key, state, action, physics)
            return (seen, state, running & ~done, total + jnp.where(running, reward, 0)), None

        start = *environment.reset_env(key, physics), True, 0.0
        return -jax.lax.scan(step, start, length=physics.max_steps_in_episode)[0][-1]


class AskAndTell(Search):
    """By hand, as ours: its methods are compiled, and the costs pass through NumPy."""

    def advance(self, generations: int) -> None:
        self.key, *keys = jax.random.split(self.key, 1 + 3 * generations)
        for ask_key, task_key, tell_key in zip(*[iter(keys)] * 3, strict=True):
            population, state = self.es.ask(ask_key, self.state, self.params)
            costs = np.asarray(self.costs(task_key, population))
            self.state, _ = self.es.tell(tell_key, population, costs, state, self.params)
        jax.block_until_ready(self.state)
