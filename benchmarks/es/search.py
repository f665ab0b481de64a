"""This library's ways of running a workload."""

import functools

import flax.linen as nn
import jax

import evojax_elm as ex
from benchmarks import search
from benchmarks.es.workloads import Workload


class Policy(nn.Module):
    hidden: tuple[int, ...]

    @nn.compact
    def __call__(self, x):
        for size in self.hidden:
            x = nn.tanh(nn.Dense(size)(x))
        return nn.Dense(2)(x)


class Run(search.Run):
    def __init__(
        self,
        workload: Workload,
        kind: type = ex.OpenES,
        task: ex.Task | None = None,
        flax: bool = False,
    ) -> None:
        settings = {"population_size": workload.population, "sigma": workload.sigma}
        if hidden := workload.hidden:
            settings["encoding"] = ex.Flax(module=Policy(hidden)) if flax else ex.MLP(hidden=hidden)
            self.task = task or ex.tasks.Gymnax(name="CartPole-v1")
        else:
            settings["init_mean"] = workload.start
            self.task = ex.tasks.minimize(workload.function, shape=workload.dims)
        if workload.learning_rate:
            self.algorithm = kind(**settings, learning_rate=workload.learning_rate)
        else:
            self.algorithm = ex.CMAES(**settings)

    def sizes(self) -> None:
        return None


class Evolve(Run):
    drive = staticmethod(ex.evolve)


class AskAndTell(Run, search.AskAndTell):
    """By hand, with every phenotype built."""

    def fitness(self, candidates: jax.Array) -> jax.Array:
        return _fitness(self.task, self.algorithm.phenotypes(self.state, candidates))


@jax.jit
def _fitness(task: ex.Task, points: jax.Array) -> jax.Array:
    return jax.vmap(functools.partial(task.evaluate, None))(points).fitness
