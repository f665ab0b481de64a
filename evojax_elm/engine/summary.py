"""What `sweep` returns, and its statistics."""

import dataclasses
import os
from typing import Any

import numpy as np

from evojax_elm.engine.result import Best
from evojax_elm.engine.store import files, outputs

_FINAL_COLUMNS = ("coverage", "qd_score")


@dataclasses.dataclass(frozen=True)
class Sweep:
    """The arrays of `best` and `history` start with the axes [setting, seed].

    Attributes:
        settings: The varied values of each combination, by name.
    """

    settings: list[dict[str, float]]
    best: Best
    history: dict[str, np.ndarray]
    target: float | None

    def measures(self) -> dict[str, np.ndarray]:
        """What each run ended with, as [setting, seed]."""
        found = {"best_fitness": np.asarray(self.best.fitness)}
        found |= {
            name: self.history[name][..., -1] for name in _FINAL_COLUMNS if name in self.history
        }
        if self.target is not None:
            reached = self.history["score"] >= self.target
            found["generations_to_target"] = np.where(reached.any(2), reached.argmax(2) + 1, np.inf)
        if np.any(self.history.get("overflows", 0)):
            found["overflows"] = self.history["overflows"].sum(2)
        return found

    def table(self) -> dict[str, list[Any]]:
        """A row for each measure and setting, as columns that `pandas.DataFrame` takes.

        The true median lies from `low` to `high` with the probability `confidence`: at least 0.95,
        if there are six seeds or more.
        """
        rows = []
        for name, values in self.measures().items():
            median, low, high, confidence = median_interval(values)
            for index, setting in enumerate(self.settings):
                figures = {"median": median[index], "low": low[index], "high": high[index]}
                rows.append(setting | {"measure": name} | figures | {"confidence": confidence})
        return _columns(rows)

    def runs(self) -> dict[str, list[Any]]:
        """A row for each run, likewise."""
        measures = self.measures()
        return _columns(
            [
                self.settings[at[0]]
                | {"seed": at[1]}
                | {name: x[at] for name, x in measures.items()}
                for at in np.ndindex(self.best.fitness.shape)
            ]
        )

    def save(self, directory: str | os.PathLike[str]) -> None:
        """Write `table` to sweep.csv, and `runs` to runs.csv."""
        (folder := files.place(directory)).mkdir(parents=True, exist_ok=True)
        outputs.write_table(folder / "sweep.csv", self.table())
        outputs.write_table(folder / "runs.csv", self.runs())

    def __repr__(self) -> str:
        columns = [
            [name, *(f"{value:.5g}" if not isinstance(value, str) else value for value in values)]
            for name, values in self.table().items()
        ]
        padded = [[cell.ljust(max(map(len, cells))) for cell in cells] for cells in columns]
        return "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True))


def median_interval(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """Over axis 1: the median, the ends of its interval, and that interval's confidence.

    The ends are two of the values themselves, so it holds whatever their distribution.
    """
    from scipy.special import bdtr

    count, ordered = values.shape[1], np.sort(values, 1)
    confidences = 1 - 2 * bdtr(np.arange((count + 1) // 2), count, 0.5)
    left_out = max(int((confidences >= 0.95).sum()) - 1, 0)
    ends = ordered[:, left_out], ordered[:, -1 - left_out]
    return np.median(values, 1), *ends, round(float(confidences[left_out]), 3)


def _columns(rows: list[dict[str, Any]]) -> dict[str, list[Any]]:
    return {name: [row[name] for row in rows] for name in rows[0]}
