"""Time a generation, early and late in a run, with the networks' sizes and the quality reached."""

import contextlib
import statistics
import time
from collections.abc import Callable, Iterator

import jax

import evojax_elm as ex
from benchmarks import peers, workloads
from benchmarks.search import INTERFACES, Run, Search
from benchmarks.workloads import Workload

_CALLS_A_WINDOW = 3
_SEEDS_TO_TARGET, _PATIENCE = 5, 100


@contextlib.contextmanager
def compile_times() -> Iterator[dict[str, list[float]]]:
    """The seconds that JAX spends on each program inside the block, by stage."""
    stages = {"jaxpr_to_mlir_module": [], "backend_compile": []}

    def note(event: str, seconds: float, **_: object) -> None:
        stage = event.removeprefix("/jax/core/compile/").removesuffix("_duration")
        stages.get(stage, []).append(seconds)

    jax.monitoring.register_event_duration_secs_listener(note)
    try:
        yield stages
    finally:
        jax.monitoring.unregister_event_duration_listener(note)


def timed(search: Search, generations: int) -> float:
    began = time.perf_counter()
    search.advance(generations)
    return time.perf_counter() - began


def warm_up(search: Search, workload: Workload, calls: int) -> float:
    """Returns the seconds of compiling. With the timed run's seed, it meets all its programs."""
    with compile_times() as compiling:
        search.restart(0)
        for _ in range(calls):
            search.advance(workload.generations)
    search.sizes(), search.score()
    return float(sum(map(sum, compiling.values())))


def measure(search: Search, workload: Workload, compile_seconds: float) -> dict[str, object]:
    search.restart(0)
    milliseconds, sizes = [], []
    for _ in range(workload.calls):
        milliseconds.append(1000 * timed(search, workload.generations) / workload.generations)
        sizes.append(search.sizes())

    record = {}
    for name, window in (
        ("early", slice(_CALLS_A_WINDOW)),
        ("late", slice(-_CALLS_A_WINDOW, None)),
    ):
        record[f"{name} ms"] = statistics.median(milliseconds[window])
        if sizes[0]:
            hidden, connections = map(statistics.mean, zip(*sizes[window], strict=True))
            record[f"{name} nodes/connections"] = f"{hidden:.1f}/{connections:.0f}"
    record |= {"final score": search.score(), "compile s": compile_seconds}
    if workload.target is not None:
        record["s to target"] = seconds_to_target(search, workload.target)
    return record


def seconds_to_target(search: Search, target: float) -> float | str:
    """The median over seeds, without compiling. A peer's test of its best is not on the clock."""

    def one(seed: int) -> float:
        search.restart(seed)
        seconds = 0.0
        for _ in range(_PATIENCE):
            seconds += timed(search, 1)
            if search.score() >= target:
                return seconds
        return float("inf")

    search.restart(0)
    search.advance(1)
    median = statistics.median(map(one, range(_SEEDS_TO_TARGET)))
    return median if median < float("inf") else f"not in {_PATIENCE} generations"


def compare(
    make_workload: Callable[[], Workload],
    ours: dict[str, Callable[[Workload], Search]],
    others: dict[str, str],
    when_ready: Callable[[], None] = lambda: None,
) -> list[dict[str, object]]:
    """`when_ready` is called once all is compiled, before anything is timed."""
    try:
        workload = make_workload()
        searches = {name: make(workload) for name, make in ours.items()}
    except (ImportError, ex.ConfigurationError) as error:
        return [{"library": "all", "note": f"absent: {error}"}]
    found = {name: peer(workload) for name, path in others.items() if (peer := peers.load(path))}
    compiling = {name: warm_up(x, workload, workload.calls) for name, x in searches.items()}
    compiling |= {name: warm_up(peer, workload, 2) for name, peer in found.items()}
    when_ready()
    records = {name: {"library": name, "note": "absent"} for name in others}
    for name, search in (searches | found).items():
        records[name] = {"library": name, **measure(search, workload, compiling[name])}
    our_records, peer_records = ([records[name] for name in side] for side in (ours, others))
    if present := [record for record in peer_records if "note" not in record]:
        for record in our_records:
            for window in ("early", "late"):
                fastest = min(peer[f"{window} ms"] for peer in present)
                record[f"{window} speed-up"] = fastest / record[f"{window} ms"]
    return our_records + peer_records


def row(workload: Workload, ours: dict, others: dict) -> Callable[[], list[dict[str, object]]]:
    return lambda: compare(lambda: workload, ours, others)


EVERY_INTERFACE = {
    name: lambda workload, kind=kind: kind(*workload.ours()) for name, kind in INTERFACES.items()
}
RUN = {"run": EVERY_INTERFACE["run"]}
ON_CARTPOLE = RUN | {
    "evolve": EVERY_INTERFACE["evolve"],
    "run, bundled CartPole": lambda workload: Run(workload.ours()[0], ex.tasks.CartPole()),
}
_JAX_PEERS = {"TensorNEAT": "tensorneat:Search"}
_ALL_PEERS = {"neat-python": "neat_python:Search"} | _JAX_PEERS

ROWS = {
    "neat-xor": lambda: compare(workloads.xor, EVERY_INTERFACE, _ALL_PEERS),
    "neat-cartpole": lambda: compare(workloads.cartpole, ON_CARTPOLE, _JAX_PEERS),
    "neat-wide-regression": lambda: compare(workloads.wide_regression, RUN, _ALL_PEERS),
    "neat-wide-cartpole": lambda: compare(workloads.wide_cartpole, RUN, _JAX_PEERS),
}
