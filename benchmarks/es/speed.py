"""Time a generation, with the quality after equal evaluations; and memory."""

import dataclasses

import jax

import evojax_elm as ex
from benchmarks import peers
from benchmarks.es import workloads
from benchmarks.search import Run
from benchmarks.speed import EVERY_INTERFACE, ON_CARTPOLE, row

_EVOSAX = {"evosax": "evosax:Search"}
_CMA_PEERS = _EVOSAX | {"pycma": "pycma:Search"}
_NETWORKS = ON_CARTPOLE | {"run, Flax module": lambda workload: Run(*workload.ours(flax=True))}
_DENSE = {"run, OpenES": lambda each: Run(*dataclasses.replace(each, strategy="OpenES").ours())}


def memory() -> list[dict[str, object]]:
    """What XLA reports for the program of one generation."""
    key, workload = jax.random.key(0), workloads.open_es(100_000, 1024, 1)

    def record(name: str, lowered: jax.stages.Lowered) -> dict[str, object]:
        used = lowered.compile().memory_analysis()
        state = used.argument_size_in_bytes + used.output_size_in_bytes
        return {
            "case": name,
            "temporaries MB": used.temp_size_in_bytes / 1e6,
            "state MB": state / 1e6,
        }

    def ours(name: str, search: Run) -> dict[str, object]:
        state = ex.init(search.algorithm, search.task, key)
        return record(name, jax.jit(ex.step).lower(search.algorithm, search.task, key, state))

    million = Run(workloads.cartpole(1000, 1024, 0.01, "LowRankES").ours()[0], ex.tasks.CartPole())
    records = [
        ours("OpenES, 100,000 parameters", Run(*workload.ours())),
        ours("LowRankES, 1,008,002 parameters", million),
    ]
    if peer := peers.load("evosax:Search"):
        search = peer(workload)
        search.restart(0)
        lowered = peer.scan.lower(search, key, search.state, 1)
        records.append(record("evosax, 100,000 parameters", lowered))
    return records


ROWS = {
    "es-rosenbrock": row(workloads.open_es(10_000, 512, 50), EVERY_INTERFACE, _EVOSAX),
    "es-cartpole": row(workloads.cartpole(16, 512, 0.1), _NETWORKS, _EVOSAX),
    "es-low-rank": row(
        workloads.cartpole(128, 256, 0.03, "LowRankES"), _NETWORKS | _DENSE, _EVOSAX
    ),
    "cma-100": row(workloads.cma(100, 17, 500), EVERY_INTERFACE, _CMA_PEERS),
    "cma-1000": row(workloads.cma(1000, 24, 50), EVERY_INTERFACE, _CMA_PEERS),
    "es-memory": memory,
}
