"""The files that a run leaves in `out`."""

import csv
import importlib.metadata
import json
import math
import os
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np
from jax import Array

from evojax_elm.core.algorithm import Algorithm
from evojax_elm.core.describe import describe
from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.task import Task
from evojax_elm.engine.result import Result

FORMAT_VERSION = 1


class RunDirectory:
    """Claims a new or empty directory on entry, and gives it up again if nothing was run."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self._record: dict[str, Any] = {"format_version": FORMAT_VERSION}
        self._generations = 0

    def __enter__(self) -> Self:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            if any(self.path.iterdir()):
                raise FileExistsError
            # Of two runs that start at once, only one can create this file.
            (self.path / "run.json").touch(exist_ok=False)
        except FileExistsError:
            raise ConfigurationError(
                f"{self.path} already holds something, and a run never overwrites; "
                "choose a new or empty directory"
            ) from None
        except OSError as error:
            raise ConfigurationError(
                f"cannot write to {self.path}: {error.strerror}; choose another directory"
            ) from None
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: Any) -> None:
        if error_type and not self._generations:
            (self.path / "run.json").unlink()

    def begin(self, algorithm: Algorithm, task: Task, key: Array) -> None:
        self._record |= {
            "algorithm": describe(algorithm),
            "task": describe(task),
            "key": {
                "impl": str(jax.random.key_impl(key)),
                "data": jax.random.key_data(key).tolist(),
            },
            "versions": {name: importlib.metadata.version(name) for name in ("evojax-elm", "jax")},
            "device": jax.devices()[0].device_kind,
        }
        self._write("run.json", self._record)

    def append(self, rows: dict[str, np.ndarray]) -> None:
        """Add rows to the history at once, so that a killed run keeps them."""
        columns = {name: values for name, values in rows.items() if values.ndim == 1}
        with (self.path / "history.csv").open("a", newline="", encoding="utf-8") as file:
            table = csv.writer(file)
            if not self._generations:
                table.writerow(["generation", *columns])
            for values in zip(*columns.values(), strict=True):
                self._generations += 1
                table.writerow([self._generations, *values])

    def finish(self, result: Result, keepsakes: dict[str, Any], seconds: float) -> None:
        for name, content in keepsakes.items():
            (_write_table if name.endswith(".csv") else _write_arrays)(self.path / name, content)
        fitness = float(result.best.fitness) if math.isfinite(result.best.fitness) else None
        genome = None if fitness is None else describe(result.best.genome, whole_arrays=True)
        task_state = describe(result.best.task_state, whole_arrays=True)
        best = {"fitness": fitness, "genome": genome, "task_state": task_state}
        self._write("best.json", {"format_version": FORMAT_VERSION, **best})
        self._record["result"] = {
            "best_fitness": fitness,
            "generations": result.generations,
            "evaluations": result.evaluations,
            "seconds": round(seconds, 3),
            "stop": result.stop,
        }
        self._write("run.json", self._record)

    def _write(self, name: str, content: Any) -> None:
        """A reader, or a crash, finds either the old file or the whole new one."""
        draft = self.path / f"{name}.partial"
        draft.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")
        draft.replace(self.path / name)


def _write_table(path: Path, columns: dict[str, np.ndarray]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])


def _write_arrays(path: Path, tree: Any) -> None:
    leaves = jax.tree.leaves_with_path({"genome": tree})
    arrays = {jax.tree_util.keystr(at, simple=True, separator="."): leaf for at, leaf in leaves}
    np.savez(path, allow_pickle=False, **arrays)
