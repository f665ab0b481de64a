"""What `sweep` and `compare` return, and their statistics."""

import abc
import dataclasses
import os
from typing import Any

import numpy as np

from evojax_elm.core.files import writing
from evojax_elm.engine.result import Best
from evojax_elm.engine.store import files, outputs

_FINAL_COLUMNS = ("coverage", "qd_score")

Group = tuple[dict[str, Any], dict[str, np.ndarray]]
"""What some runs have in common, and their measures by seed."""


class Summary(abc.ABC):
    """Groups of runs that differ only in their seeds."""

    @abc.abstractmethod
    def _groups(self) -> list[Group]: ...

    def table(self) -> dict[str, list[Any]]:
        """A row for each measure and group, as columns that `pandas.DataFrame` takes.

        The true median lies from `low` to `high` with the probability `confidence`: at least 0.95,
        if there are six seeds or more.
        """
        groups, figures = self._groups(), ("median", "low", "high", "confidence")
        names = dict.fromkeys(name for _, measures in groups for name in measures)
        rows = [
            setting | {"measure": name} | dict(zip(figures, median_interval(x), strict=True))
            for name in names
            for setting, measures in groups
            if (x := measures.get(name)) is not None
        ]
        return _columns(rows)

    def runs(self) -> dict[str, list[Any]]:
        """A row for each run, likewise."""
        rows = [
            setting | {"seed": seed} | {name: values[seed] for name, values in measures.items()}
            for setting, measures in self._groups()
            for seed in range(len(measures["best_fitness"]))
        ]
        return _columns(rows)

    def save(self, directory: str | os.PathLike[str]) -> None:
        """Write `table` to sweep.csv, and `runs` to runs.csv."""
        with writing(folder := files.place(directory)):
            folder.mkdir(parents=True, exist_ok=True)
            outputs.write_table(folder / "sweep.csv", self.table())
            outputs.write_table(folder / "runs.csv", self.runs())

    def __repr__(self) -> str:
        columns = [
            [name, *(f"{value:.5g}" if not isinstance(value, str) else value for value in values)]
            for name, values in self.table().items()
        ]
        padded = [[cell.ljust(max(map(len, cells))) for cell in cells] for cells in columns]
        return "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True))


@dataclasses.dataclass(frozen=True, repr=False)
class Sweep(Summary):
    """The arrays of `best` and `history` start with the axes [setting, seed].

    Attributes:
        settings: The varied values of each combination, by name.
    """

    settings: list[dict[str, float]]
    best: Best
    history: dict[str, np.ndarray]
    target: float | None
    population_size: int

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

    def _groups(self) -> list[Group]:
        measures = self.measures()
        return [
            (setting, {name: values[at] for name, values in measures.items()})
            for at, setting in enumerate(self.settings)
        ]


@dataclasses.dataclass(frozen=True, repr=False)
class Comparison(Summary):
    """Several algorithms on one task.

    Attributes:
        sweeps: Each one's runs, by its name.
    """

    sweeps: dict[str, Sweep]

    def _groups(self) -> list[Group]:
        groups = []
        for name, found in self.sweeps.items():
            ((_, measures),) = found._groups()
            if (generations := measures.pop("generations_to_target", None)) is not None:
                measures["evaluations_to_target"] = generations * found.population_size
            groups.append(({"algorithm": name}, measures))
        return groups


def median_interval(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """Over axis 0: the median, the ends of its interval, and that interval's confidence.

    The ends are two of the values themselves, so it holds whatever their distribution.
    """
    from scipy.special import bdtr

    count, ordered = len(values), np.sort(values, 0)
    confidences = 1 - 2 * bdtr(np.arange((count + 1) // 2), count, 0.5)
    left_out = max(int((confidences >= 0.95).sum()) - 1, 0)
    ends = ordered[left_out], ordered[-1 - left_out]
    return np.median(values, 0), *ends, round(float(confidences[left_out]), 3)


def _columns(rows: list[dict[str, Any]]) -> dict[str, list[Any]]:
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name, np.nan) for row in rows] for name in names}
