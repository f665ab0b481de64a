"""What a benchmark needs from a library, and this library's ways of giving it."""

from typing import Protocol

import jax
import numpy as np

import evojax_elm as ex
from benchmarks.workloads import Workload


class Search(Protocol):
    def restart(self, seed: int) -> None: ...

    def advance(self, generations: int) -> None:
        """Evolve, and return only when the work is done. This is what gets timed."""

    def score(self) -> float:
        """The best individual's score; in an environment, on fresh episodes."""

    def sizes(self) -> tuple[float, float] | None:
        """The population's mean hidden nodes and enabled connections, if those evolve."""


class Run:
    """`run`, with default settings."""

    drive = staticmethod(ex.run)

    def __init__(self, workload: Workload, task: ex.Task | None = None) -> None:
        self.algorithm = ex.NEAT(population_size=workload.population)
        self.task = task or _task(workload)

    def restart(self, seed: int) -> None:
        self.key, self.result = jax.random.key(seed), None

    def advance(self, generations: int) -> None:
        self.result = jax.block_until_ready(
            self.drive(
                self.algorithm, self.task, self.key, generations=generations, state=self.result
            )
        )

    def score(self) -> float:
        return float(self.result.best.fitness)

    def sizes(self) -> tuple[float, float]:
        return _sizes(self.result.state.population)


class Evolve(Run):
    """`evolve`, whose capacity stays as it starts."""

    drive = staticmethod(ex.evolve)


class AskAndTell(Run):
    """Ask and tell by hand, with fitness that passes through NumPy."""

    def restart(self, seed: int) -> None:
        self.key, self.best = jax.random.key(seed), -np.inf
        self.state = self.algorithm.init(self.key, self.task.spec)

    def advance(self, generations: int) -> None:
        self.key, *keys = jax.random.split(self.key, 1 + 2 * generations)
        for ask_key, tell_key in zip(keys[::2], keys[1::2], strict=True):
            candidates, self.state = self.algorithm.ask(ask_key, self.state)
            outcome = self.evaluated(candidates)
            self.state, _ = self.algorithm.tell(tell_key, self.state, candidates, outcome)
        jax.block_until_ready(self.state)

    def evaluated(self, candidates: object) -> object:
        """What `tell` gets. All tasks that are driven by hand are exact, and need no key."""
        fitness = np.asarray(self.fitness(candidates))
        self.best = max(self.best, fitness.max())
        return fitness

    def fitness(self, candidates: object) -> jax.Array:
        return _fitness(self.task, candidates)

    def score(self) -> float:
        return float(self.best)

    def sizes(self) -> tuple[float, float]:
        return _sizes(self.state.population)


@jax.jit
def _fitness(task: ex.Task, genomes: ex.graph.GraphGenome) -> jax.Array:
    return jax.vmap(lambda genome: task.evaluate(None, ex.graph.develop(genome)).fitness)(genomes)


def _sizes(population: ex.graph.GraphGenome) -> tuple[float, float]:
    return float(population.num_hidden.mean()), float(population.num_connections.mean())


def _task(workload: Workload) -> ex.Task:
    if workload.environment:
        return ex.tasks.Gymnax(name=workload.environment)
    if workload.binary:
        return ex.tasks.XOR()
    return ex.tasks.Supervised(inputs=workload.inputs, targets=workload.targets)
