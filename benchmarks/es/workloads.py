"""The problems and settings that every library is given."""

import dataclasses
from collections.abc import Callable

import numpy as np


@dataclasses.dataclass(frozen=True)
class Workload:
    """A `function` to minimise from `start`, or gymnax's CartPole with `hidden` tanh layers.

    With a `learning_rate` the algorithm is OpenES with Adam, and without one CMA-ES.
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


def cartpole(hidden: int, population: int, sigma: float) -> Workload:
    return Workload(
        population, 8, 10, sigma, learning_rate=0.3 * sigma, hidden=(hidden, hidden), target=500.0
    )


def cma(dims: int, population: int, generations: int) -> Workload:
    return Workload(population, 6, generations, 0.5, function=rosenbrock, dims=dims, start=2.0)
