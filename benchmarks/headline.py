"""One table from the rows that have a target."""

from typing import Any

from benchmarks.search import INTERFACES

Record = dict[str, Any]

# Times as fast as the fastest peer.
TARGETS = {
    "neat-xor": 10,
    "neat-cartpole": 20,
    "es-rosenbrock": 3,
    "es-cartpole": 2,
    "es-low-rank": 4,
    "cma-100": 5,
    "cma-1000": 4,
    "qd-sphere": 3,
    "qd-arm": 3,
    "qd-cma-mae": 3,
    "sodarace": 3,
    "diffusion": 5,
}


def headline(rows: dict[str, list[Record]], targets: dict[str, int]) -> list[Record]:
    """The first record of a row is this library's, and peers are those with no speed-up."""
    return [
        {"row": name, "target": target} | _summary(rows[name])
        for name, target in targets.items()
        if name in rows
    ]


def _summary(records: list[Record]) -> Record:
    ours, peers = records[0], [x for x in records if _times(x, "ms") and not _times(x, "speed-up")]
    if not _times(ours, "speed-up"):
        return {"peer": "absent"}
    peer = min(peers, key=lambda record: sum(_times(record, "ms")))
    summary = {"speed-up": _times(ours, "speed-up"), "ms": _times(ours, "ms")}
    summary |= {"peer": peer["library"], "its ms": _times(peer, "ms")}
    for record in records[1:]:
        if record["library"] in INTERFACES:
            summary[record["library"]] = _times(record, "speed-up")
    for quality in ("final score", "s to target"):
        summary |= {quality: [ours[quality], peer[quality]]} if quality in peer else {}
    return summary


def _times(record: Record, name: str) -> list[float]:
    return [record[key] for key in (name, f"early {name}", f"late {name}") if key in record]
