"""Time each pairing through each interface, beside its peer and its evaluations alone."""

import statistics
import timeit
from collections.abc import Collection, Iterator

import jax

from benchmarks import peers
from benchmarks.search import INTERFACES, Search
from benchmarks.speed import compile_times, timed
from benchmarks.survey import cases
from evojax_elm.engine.scoring import interval

_CALLS, _SECONDS_A_CALL, _MOST_GENERATIONS = 3, 0.15, 1000


def milliseconds(search: Search, generations: int) -> float:
    """A generation's. The first call of a run compiles, and any in which genomes outgrow it."""
    search.restart(0)
    timed(search, generations)
    seconds = []
    while len(seconds) < _CALLS and sum(seconds) < 10 * _SECONDS_A_CALL:
        with compile_times() as compiling:
            took = timed(search, generations)
        seconds += [] if compiling["backend_compile"] else [took]
    return 1000 * statistics.median(seconds) / generations


def measure(case: cases.Case, size: cases.Size, ways: Collection[str]) -> dict[str, object]:
    made, pair = case.made(size)
    searches = {name: kind(*pair) for name, kind in INTERFACES.items() if name in ways}
    # In whole intervals, so that tests of contenders count at their usual share.
    least = interval(pair[0].for_spec(pair[1].spec), pair[1])
    with compile_times() as compiling:
        pace = milliseconds(searches["run"], least)
    record = {"compile s": sum(map(sum, compiling.values())), "run ms": pace}
    record["longest s"] = max(compiling["backend_compile"])
    generations = min(int(1000 * _SECONDS_A_CALL / pace), _MOST_GENERATIONS) // least * least
    if generations <= least or searches["run"].sizes():  # Graphs grow as a run goes on.
        generations, _ = least, searches.pop("run")
    record |= {f"{name} ms": milliseconds(each, generations) for name, each in searches.items()}
    if by_hand := searches.get("ask and tell"):
        seconds = timeit.repeat(by_hand.evaluations, number=1, repeat=_CALLS)
        record["evaluations ms"] = 1000 * statistics.median(seconds)
    if "peer" in ways and case.peer and (peer := peers.load(f"{case.peer}:Search")):
        theirs = milliseconds(peer(made), 2 if case.peer == "tensorneat" else generations)
        record |= {"peer": case.peer, "peer ms": theirs, "speed-up": theirs / record["run ms"]}
        if by_hand and case.peer == "evosax":
            peer = peers.load("evosax:AskAndTell")
            record["its ask and tell ms"] = milliseconds(peer(made), generations)
    return record


def survey(
    pairings: dict[str, cases.Case],
    sizes: Collection[str] = cases.SIZES,
    ways: Collection[str] = (*INTERFACES, "peer"),
) -> Iterator[dict[str, object]]:
    for name, case in pairings.items():
        for label in sizes:
            size = cases.SIZES[label]
            if size.width <= 1 or case.has_a_width():
                yield {"pairing": name, "size": label} | measure(case, size, ways)
                jax.clear_caches()  # Linux allows a process only so many memory maps.


ROWS = {
    "survey-es": lambda: list(survey(cases.STRATEGIES)),
    "survey-neat": lambda: list(survey(cases.GRAPHS)),
    "survey-qd": lambda: list(survey(cases.ARCHIVES)),
}
