"""What a benchmark needs from a library, and this library's ways of giving it."""

from typing import Protocol

import jax
import numpy as np

import evojax_elm as ex


class Search(Protocol):
    def restart(self, seed: int) -> None: ...

    def advance(self, generations: int) -> None:
        """Evolve, and return only when the work is done. This is what gets timed."""

    def score(self) -> float:
        """The QD score, or else the best individual's; in an environment, on fresh episodes."""

    def sizes(self) -> tuple[float, float] | None:
        """The population's mean hidden nodes and enabled connections, if those evolve."""


class Run:
    """`run`, with default settings."""

    drive = staticmethod(ex.run)

    def __init__(self, algorithm: ex.Algorithm, task: ex.Task) -> None:
        self.algorithm, self.task = algorithm, task

    def restart(self, seed: int) -> None:
        self.key, self.result = jax.random.key(seed), None

    def advance(self, generations: int) -> None:
        self.result = jax.block_until_ready(
            self.drive(
                self.algorithm, self.task, self.key, generations=generations, state=self.result
            )
        )
        self.state, self.best = self.result.state, self.result.best.fitness

    def score(self) -> float:
        return float(self.state.archive.qd_score if hasattr(self.state, "archive") else self.best)

    def sizes(self) -> tuple[float, float] | None:
        if not isinstance(self.algorithm, ex.NEAT):
            return None
        population = self.state.population
        return float(population.num_hidden.mean()), float(population.num_connections.mean())


class Evolve(Run):
    """`evolve`, whose capacity stays as it starts."""

    drive = staticmethod(ex.evolve)


class AskAndTell(Run):
    """By hand: all phenotypes are built and go through one `vmap`, and outcomes through NumPy."""

    def restart(self, seed: int) -> None:
        self.key, self.best = jax.random.key(seed), -np.inf
        self.state = self.algorithm.init(self.key, self.task.spec)

    def advance(self, generations: int) -> None:
        self.key, *keys = jax.random.split(self.key, 1 + 3 * generations)
        for ask_key, self.task_key, tell_key in zip(*[iter(keys)] * 3, strict=True):
            candidates, self.state = self.algorithm.ask(ask_key, self.state)
            self.phenotypes = self.algorithm.phenotypes(self.state, candidates)
            fitness, descriptor = self.evaluations()
            self.best = max(self.best, fitness.max())
            if descriptor is not None:
                fitness = ex.Evaluation(fitness=fitness, descriptor=descriptor)
            self.state, _ = self.algorithm.tell(tell_key, self.state, candidates, fitness)
        jax.block_until_ready(self.state)

    def evaluations(self) -> tuple[np.ndarray, np.ndarray | None]:
        """Of the last generation."""
        fitness, descriptor = _outcomes(self.task, self.task_key, self.phenotypes)
        return np.asarray(fitness), None if descriptor is None else np.asarray(descriptor)


INTERFACES = {"run": Run, "evolve": Evolve, "ask and tell": AskAndTell}


@jax.jit
def _outcomes(task: ex.Task, key: jax.Array, phenotypes: object) -> tuple[jax.Array, jax.Array]:
    keys = jax.random.split(key, len(jax.tree.leaves(phenotypes)[0]))
    evaluation = jax.vmap(task.share(key).evaluate)(keys, phenotypes)
    return evaluation.fitness, evaluation.descriptor
