"""The problems that every library is given."""

import dataclasses
import functools

import jax.numpy as jnp
import numpy as np

import evojax_elm as ex

WIDE = 100


@dataclasses.dataclass(frozen=True)
class Workload:
    """A data set (`inputs`, `targets`) or a gymnax `environment`, and how long to run it.

    Attributes:
        calls, generations: A run is so many timed calls, each of so many generations.
        target: The score that counts as solved, if any.
        tight: The (nodes, connections) that a peer with a fixed capacity gets.
    """

    population: int
    calls: int
    generations: int
    tight: tuple[int, int]
    target: float | None = None
    environment: str | None = None
    inputs: np.ndarray | None = None
    targets: np.ndarray | None = None
    binary: bool = False
    recurrent: bool = False
    species: int = 10

    def ours(self) -> tuple[ex.NEAT, ex.Task]:
        neat = ex.NEAT(
            population_size=self.population,
            encoding=ex.Graph(recurrent=self.recurrent),
            speciation=ex.neat.ThresholdSpeciation(target_species=self.species),
        )
        if self.environment:
            return neat, ex.tasks.Gymnax(name=self.environment)
        if self.binary:
            return neat, ex.tasks.XOR()
        return neat, ex.tasks.Supervised(inputs=self.inputs, targets=self.targets)

    def score(self, outputs: np.ndarray) -> float:
        """The score of a network's outputs on the data set, on this library's scale."""
        errors = np.asarray(outputs) - self.targets
        solved = self.binary and bool((np.abs(errors) < 0.5).all())
        return float(self.binary + solved - np.mean(errors**2))


def xor() -> Workload:
    return Workload(
        population=1000,
        calls=10,
        generations=20,
        tight=(12, 24),
        target=1.0,
        inputs=np.array([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]]),
        targets=np.array([[0.0], [1.0], [1.0], [0.0]]),
        binary=True,
    )


def regression(rows: int, features: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(rows, features))
    return inputs, inputs @ rng.normal(size=(features, 1)) / features**0.5 + np.abs(inputs[:, :1])


def wide_regression() -> Workload:
    inputs, targets = regression(32, WIDE)
    return Workload(
        population=1000, calls=6, generations=10, tight=(112, 144), inputs=inputs, targets=targets
    )


def cartpole() -> Workload:
    return Workload(
        population=1000,
        calls=10,
        generations=20,
        tight=(16, 48),
        target=500.0,
        environment="CartPole-v1",
    )


@functools.cache
def wide_cartpole() -> Workload:
    """gymnax's CartPole, seen through 100 fixed random mixtures of its four observations."""
    import gymnax
    from gymnax.environments import CartPole, spaces

    mixture = np.random.default_rng(0).normal(size=(4, WIDE)).astype(np.float32) / 10

    class WideCartPole(CartPole):
        def get_obs(self, state, params=None, key=None):
            return jnp.dot(super().get_obs(state), mixture)

        def observation_space(self, params):
            return spaces.Box(-np.inf, np.inf, (WIDE,))

    gymnax.register("WideCartPole", WideCartPole)
    return Workload(
        population=256, calls=6, generations=4, tight=(112, 240), environment="WideCartPole"
    )
