"""Graphs from JSON files."""

import os

from evojax_elm.core.files import naming, read_json
from evojax_elm.encodings.graph import neat_python
from evojax_elm.encodings.graph.genome import GraphGenome
from evojax_elm.encodings.graph.plain import from_dict


def read(path: str | os.PathLike[str], *, dt: float | None = None, steps: int = 1) -> GraphGenome:
    """A network that neat-python exported; a run's `best.json`; an export; or what `to_dict` gave.

    Args:
        dt, steps: For a CTRNN of neat-python: `advance(x, steps * dt, dt)` is one call here.
    """
    data = read_json(path)
    with naming(path):
        match data:
            case {"network_type": _}:
                return from_dict(neat_python.plain_graph(data, dt, steps))
            case {"genome": graph} | {"graph": graph}:
                return from_dict(graph)
        return from_dict(data)
