"""The files of a run that other programs read. A resume needs none of them."""

import csv
import io
import math
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from evojax_elm.core.describe import describe
from evojax_elm.engine.state import Scored
from evojax_elm.engine.store import files
from evojax_elm.engine.store.record import FORMAT_VERSION

_HISTORY, _ROWS_AT_ONCE = "history.csv", 2**16

Columns = Mapping[str, Any]


def write_table(path: Any, columns: Columns) -> None:
    def content(file: Any) -> None:
        file.write(_lines([[name] for name in columns]))
        for first in range(0, len(next(iter(columns.values()))), _ROWS_AT_ONCE):
            file.write(_lines([each[first : first + _ROWS_AT_ONCE] for each in columns.values()]))

    files.write(path, content)


def write_history(folder: Any, history: Columns) -> None:
    write_table(folder / _HISTORY, _numbered(history, 0))


def append_history(folder: Any, rows: Columns, before: int) -> None:
    with (folder / _HISTORY).open("ab") as file:
        file.write(_lines(list(_numbered(rows, before).values())))


def write_best(folder: Any, best: Scored) -> None:
    fitness = fitness_or_none(best.score)
    content = {
        "format_version": FORMAT_VERSION,
        "fitness": fitness,
        "genome": None if fitness is None else describe(best.genome),
        "task_state": describe(best.task_state),
    }
    files.write_json(folder / "best.json", content)


def write_keepsake(path: Any, content: Any) -> None:
    if path.suffix == ".csv":
        write_table(path, content)
        return
    if isinstance(content, str):
        path.parent.mkdir(exist_ok=True)
        files.write(path, lambda file: file.write(content.encode()))
        return
    leaves = jax.tree.leaves_with_path({"genome": content})
    arrays = {jax.tree_util.keystr(at, simple=True, separator="."): leaf for at, leaf in leaves}
    files.write(path, lambda file: np.savez(file, allow_pickle=False, **arrays))


def fitness_or_none(fitness: Any) -> float | None:
    return float(fitness) if math.isfinite(fitness) else None


def _numbered(rows: Columns, before: int) -> Columns:
    columns = {name: values for name, values in rows.items() if values.ndim == 1}
    return {"generation": before + 1 + np.arange(len(rows["score"]))} | columns


def _lines(columns: list[Any]) -> bytes:
    if all(isinstance(each, np.ndarray) and each.dtype.kind in "iuf" for each in columns):
        # Nine digits give a float32 back. Finding the fewest would take 5% of a fast run.
        line = ",".join("%.9g" if each.dtype == np.float32 else "%r" for each in columns) + "\r\n"
        rows = zip(*(each.tolist() for each in columns), strict=True)
        return "".join(map(line.__mod__, rows)).encode()
    csv.writer(text := io.StringIO()).writerows(zip(*columns, strict=True))
    return text.getvalue().encode()
