"""The pairings. Each takes a `Size`, and gives a peer's workload or an algorithm and a task."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

import evojax_elm as ex
from benchmarks import workloads as neat
from benchmarks.es import workloads as es
from benchmarks.qd import workloads as qd


class Size(NamedTuple):
    """Factors on the population, and on the problem's width."""

    population: float
    width: float

    def many(self, usual: int, multiple: int = 2) -> int:
        return multiple * max(round(usual * self.population / multiple), 1)

    def wide(self, usual: int) -> int:
        return 2 * max(round(usual * self.width / 2), 1)


SIZES = {
    "small": Size(0.2, 0.3),
    "usual": Size(1, 1),
    "10 x population": Size(10, 1),
    "10 x width": Size(1, 10),
}


class Case(NamedTuple):
    make: Callable[[Size], Any]
    peer: str | None = None

    def made(self, size: Size) -> tuple[Any, tuple[ex.Algorithm, ex.Task]]:
        made = self.make(size)
        return made, made.ours() if self.peer else made

    def has_a_width(self) -> bool:
        usual, wide = (self.made(Size(1, width))[1] for width in (1, 10))
        return jax.tree.map(jnp.shape, jax.tree.leaves(usual)) != jax.tree.map(
            jnp.shape, jax.tree.leaves(wide)
        ) or jax.tree.structure(usual) != jax.tree.structure(wide)


def _on_a_function(strategy: str, population: int, dims: int, size: Size) -> es.Workload:
    problem = {"function": es.rosenbrock, "dims": size.wide(dims), "start": 2.0}
    return es.Workload(size.many(population), 0, 0, 0.3, strategy=strategy, **problem)


def _network(strategy: str, hidden: tuple[int, ...], on_data: bool, size: Size) -> es.Workload:
    rate = 0.02 if strategy in ("OpenES", "LowRankES") else None
    problem = {"data": neat.regression(90, 20)} if on_data else {"environment": "Acrobot-v1"}
    layers = tuple(map(size.wide, hidden))
    return es.Workload(size.many(70), 0, 0, 0.1, rate, hidden=layers, strategy=strategy, **problem)


def _neat_on_data(species: int, size: Size) -> neat.Workload:
    inputs, targets = neat.regression(90, width := size.wide(6))
    tight = width + 12, width + 40
    data = {"inputs": inputs, "targets": targets}
    return neat.Workload(size.many(300), 0, 0, tight, species=species, **data)


def _neat_in_gymnax(recurrent: bool, size: Size) -> neat.Workload:
    problem = {"environment": "Acrobot-v1", "recurrent": recurrent}
    return neat.Workload(size.many(120), 0, 0, (18, 54), **problem)


def _archive(arm: bool, cells: Any, cma_mae: bool, size: Size) -> qd.Workload:
    return qd.Workload(arm, size.many(216, 36), 0, cells, cma_mae, dims=size.wide(30))


def _layered(task: Callable[[], ex.Task], size: Size) -> tuple[ex.NEAT, ex.Task]:
    encoding = ex.Graph(start=ex.graph.Layered(hidden=(size.wide(8), size.wide(6))))
    return ex.NEAT(population_size=size.many(60), encoding=encoding), task()


def _data() -> ex.Task:
    inputs, targets = neat.regression(90, 6)
    return ex.tasks.Supervised(inputs=inputs, targets=targets)


class Memory(nn.GRUCell):
    def __call__(self, carry, x):
        carry, hidden = super().__call__(carry, x)
        return carry, hidden[..., :1]


def first_eight(x: jax.Array) -> tuple[jax.Array, jax.Array]:
    return es.sphere(x), jnp.tanh(x[:8])


def _eight_descriptors(cells: Any, size: Size) -> tuple[ex.MAPElites, ex.Task]:
    bounds = [-1.0] * 8, [1.0] * 8
    task = ex.tasks.minimize(first_eight, shape=30, descriptor_bounds=bounds)
    return ex.MAPElites(population_size=size.many(216), cells=cells(size.wide(1500))), task


def _flow(size: Size) -> ex.diffusion.Environment:
    model = ex.diffusion.film_mlp(jax.random.key(0), shape=size.wide(4), width=48, depth=2)
    return ex.diffusion.Environment(base_model=model, reward=es.sphere, discretization_steps=12)


def _pair(kind: type, population: int, task: Callable[[Size], ex.Task], **settings: Any) -> Case:
    def make(size: Size) -> tuple[ex.Algorithm, ex.Task]:
        sized = {name: setting(size) for name, setting in settings.items()}
        return kind(population_size=size.many(population, 4), **sized), task(size)

    return Case(make)


def _beside(peer: str, workload: Callable[..., Any], *arguments: Any) -> Case:
    return Case(functools.partial(workload, *arguments), peer)


_evosax = functools.partial(_beside, "evosax")
_ON_FUNCTIONS = {
    **dict.fromkeys(("OpenES", "PGPE", "ARS", "SNES", "SimpleGA"), (90, 300)),
    **dict.fromkeys(("DifferentialEvolution", "DiffusionEvolution"), (90, 60)),
    **dict.fromkeys(("SepCMAES", "LMMAES"), (30, 600)),
    "CMAES": (30, 60),
}
STRATEGIES = {
    **{f"{x}, function": _evosax(_on_a_function, x, *n) for x, n in _ON_FUNCTIONS.items()},
    "AdaptiveES, BBOB": _pair(
        ex.AdaptiveES, 90, lambda size: ex.tasks.BBOB(function=10, dims=size.wide(30))
    ),
    "OpenES, MLP, Acrobot": _evosax(_network, "OpenES", (20, 12), False),
    "OpenES, MLP, data": _evosax(_network, "OpenES", (20, 12), True),
    "LowRankES, MLP, Acrobot": _evosax(_network, "LowRankES", (20, 12), False),
    "LowRankES, MLP, data": _evosax(_network, "LowRankES", (20, 12), True),
    "CMAES, MLP, Acrobot": _evosax(_network, "CMAES", (6,), False),
    "PGPE, Flax GRU, Pendulum": _pair(
        ex.PGPE,
        70,
        lambda _: ex.tasks.Pendulum(normalize=True),
        encoding=lambda size: ex.Flax(module=Memory(size.wide(10))),
    ),
    "SepCMAES, diffusion control": _pair(
        ex.SepCMAES, 24, lambda size: ex.diffusion.ControlTask(environment=_flow(size), samples=16)
    ),
}
GRAPHS = {
    "NEAT, data": _beside("tensorneat", _neat_on_data, 10),
    "NEAT, 50 species, data": _beside("tensorneat", _neat_on_data, 50),
    "NEAT, Acrobot": _beside("tensorneat", _neat_in_gymnax, False),
    "NEAT, recurrent, Acrobot": _beside("tensorneat", _neat_in_gymnax, True),
    "NEAT, layered, data": Case(functools.partial(_layered, _data)),
    "NEAT, layered, Pendulum": Case(functools.partial(_layered, ex.tasks.Pendulum)),
    "NEAT, CTRNN, swing-up": _pair(
        ex.NEAT,
        120,
        lambda _: ex.tasks.CartPoleSwingUp(),
        encoding=lambda _: ex.Graph(ctrnn=ex.graph.CTRNN(dt=0.5, steps=2)),
    ),
    "NEAT, HyperNEAT, Pendulum": _pair(
        ex.NEAT,
        120,
        lambda _: ex.tasks.Pendulum(),
        encoding=lambda size: ex.HyperNEAT(substrate=ex.GridSubstrate(hidden=(size.wide(10),))),
    ),
}
ARCHIVES = {
    "MAPElites, grid, arm": _beside("pyribs", _archive, True, (60, 60), False),
    "MAPElites, CVT, sphere": _beside("pyribs", _archive, False, 3000, False),
    "CMAMAE, sphere": _beside("pyribs", _archive, False, (60, 60), True),
    "MAPElites, CVT in 8 dimensions": Case(
        functools.partial(_eight_descriptors, lambda count: ex.CVT(num_cells=count))
    ),
    "MAPElites, unstructured in 8": Case(
        functools.partial(_eight_descriptors, lambda count: ex.Unstructured(capacity=count))
    ),
    "CMAME, Rastrigin": _pair(
        ex.CMAME, 216, lambda size: ex.tasks.ProjectedRastrigin(dims=size.wide(30))
    ),
    "MAPElites, MLP, maze": _pair(
        ex.MAPElites,
        100,
        lambda _: ex.tasks.Maze(),
        encoding=lambda size: ex.MLP(hidden=(size.wide(12),)),
    ),
    "MAPElites, graphs, maze": _pair(
        ex.MAPElites, 100, lambda _: ex.tasks.Maze(), encoding=lambda _: ex.Graph()
    ),
    "MAPElites, Sodarace": _pair(ex.MAPElites, 20, lambda _: ex.tasks.Sodarace(eval_ms=5000)),
    "MAPElites, picture": _pair(ex.MAPElites, 100, lambda _: ex.tasks.ImageOptim()),
    "MAPElites, string": _pair(ex.MAPElites, 100, lambda _: ex.tasks.MatchString(target="jit")),
}
