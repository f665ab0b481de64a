"""Large networks: population 300 with two hidden layers of 100, beside neat-python."""

import time

import jax
import numpy as np

import evojax_elm as ex
from benchmarks import peers
from benchmarks.workloads import Workload

_POPULATION, _HIDDEN, _INPUTS, _ROWS = 300, (100, 100), 8, 32


def _workload() -> Workload:
    inputs = np.random.default_rng(0).normal(size=(_ROWS, _INPUTS))
    targets = np.sin(inputs.sum(1, keepdims=True))
    sizes = {"population": _POPULATION, "calls": 1, "generations": 1, "tight": (0, 0)}
    return Workload(**sizes, inputs=inputs, targets=targets)


def _neat(hidden: tuple[int, ...]) -> ex.NEAT:
    encoding = ex.Graph(start=ex.graph.Layered(hidden=hidden))
    return ex.NEAT(population_size=_POPULATION, encoding=encoding)


def speed() -> list[dict[str, object]]:
    workload, key, neat = _workload(), jax.random.key(0), _neat(_HIDDEN)
    task = ex.tasks.Supervised(inputs=workload.inputs, targets=workload.targets)
    result, times = ex.run(neat, task, key, generations=1), []
    for _ in range(5):
        began = time.perf_counter()
        result = ex.run(neat, task, key, generations=2, state=result)
        times.append((time.perf_counter() - began) / 2)
    connections = float(result.state.population.num_connections.mean())
    record = {"connections": connections, "s a generation": np.median(times)}
    if (peer := peers.load("neat_python:layered_seconds")) is None:
        return [record | {"note": "neat-python is absent"}]
    # Breeding all would take it many minutes, so one child stands for them.
    evaluating, crossing = peer(workload, _HIDDEN, _POPULATION)
    whole = evaluating + _POPULATION * crossing
    record |= {"its s to evaluate all": evaluating, "its s for one crossover": crossing}
    measured = {"speed-up on that part alone": (evaluating + crossing) / np.median(times)}
    return [record | measured | {"scaled to a generation": whole / np.median(times)}]


def memory() -> list[dict[str, object]]:
    """As the compiler reports it for one generation: state, result and temporaries."""
    workload, key, records = _workload(), jax.random.key(0), []
    task = ex.tasks.Supervised(inputs=workload.inputs, targets=workload.targets)
    for hidden in ((50, 50), (100, 100), (200, 200), (20,) * 26, (10,) * 100):
        state = jax.eval_shape(lambda hidden=hidden: ex.init(_neat(hidden), task, key))
        report = jax.jit(ex.step).lower(_neat(hidden), task, key, state).compile().memory_analysis()
        size = (
            report.argument_size_in_bytes + report.output_size_in_bytes + report.temp_size_in_bytes
        )
        genes = state.population.connections.mask.size + state.population.nodes.mask.size
        layers = f"{len(hidden)} of {hidden[0]}"
        records.append({"layers": layers, "MB": size / 1e6, "bytes a gene": size / genes})
    return records


ROWS = {"neat-large": speed, "neat-large-memory": memory}
