"""The problems and settings that every library is given."""

import dataclasses
from collections.abc import Callable

import flax.linen as nn
import numpy as np

import evojax_elm as ex


class Policy(nn.Module):
    hidden: tuple[int, ...]
    outputs: int

    @nn.compact
    def __call__(self, x):
        for size in self.hidden:
            x = nn.tanh(nn.Dense(size)(x))
        return nn.Dense(self.outputs)(x)


@dataclasses.dataclass(frozen=True)
class Workload:
    """A `function` to minimise from `start`; or `hidden` tanh layers, on `data` or in gymnax.

    Attributes:
        strategy: By this library's name for it.
        learning_rate: Adam's, for OpenES.
    """

    population: int
    calls: int
    generations: int
    sigma: float
    learning_rate: float | None = None
    function: Callable | None = None
    dims: int | None = None
    start: float = 0.0
    hidden: tuple[int, ...] | None = None
    target: float | None = None
    strategy: str = "OpenES"
    environment: str = "CartPole-v1"
    data: tuple[np.ndarray, np.ndarray] | None = None

    def ours(self, flax: bool = False) -> tuple[ex.Algorithm, ex.Task]:
        settings = {"population_size": self.population, "sigma": self.sigma}
        if self.learning_rate:
            settings["learning_rate"] = self.learning_rate
        kind = getattr(ex, self.strategy)
        if self.function:
            task = ex.tasks.minimize(self.function, shape=self.dims)
            return kind(**settings, init_mean=self.start), task
        if self.data:
            task = ex.tasks.Supervised(inputs=self.data[0], targets=self.data[1])
        else:
            task = ex.tasks.Gymnax(name=self.environment)
        module = Policy(self.hidden, task.spec.outputs)
        encoding = ex.Flax(module=module) if flax else ex.MLP(hidden=self.hidden)
        return kind(**settings, encoding=encoding), task


# Each takes NumPy's arrays or JAX's, and one point or many along the first axis.
def sphere(x):
    return (x**2).sum(-1)


def ellipsoid(x):
    return (1e6 ** np.linspace(0, 1, x.shape[-1]) * x**2).sum(-1)


def rotated_ellipsoid(x):
    dims = x.shape[-1]
    return ellipsoid(x @ _ROTATIONS[dims])


def cigar(x):
    return x[..., 0] ** 2 + 1e6 * sphere(x[..., 1:])


def discus(x):
    return 1e6 * x[..., 0] ** 2 + sphere(x[..., 1:])


def rosenbrock(x):
    return (100 * (x[..., 1:] - x[..., :-1] ** 2) ** 2 + (1 - x[..., :-1]) ** 2).sum(-1)


_ROTATIONS = {n: np.linalg.qr(np.random.default_rng(0).normal(size=(n, n)))[0] for n in (10, 40)}


def open_es(dims: int, population: int, generations: int) -> Workload:
    return Workload(population, 6, generations, 0.02, 0.005, rosenbrock, dims, start=0.5)


def cartpole(hidden: int, population: int, sigma: float, strategy: str = "OpenES") -> Workload:
    network = {"hidden": (hidden, hidden), "target": 500.0, "strategy": strategy}
    return Workload(population, 6, 10, sigma, learning_rate=0.3 * sigma, **network)


def cma(dims: int, population: int, generations: int) -> Workload:
    return Workload(population, 6, generations, 0.5, None, rosenbrock, dims, 2.0, strategy="CMAES")
