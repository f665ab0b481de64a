"""A run's side of its directory. Once a run is under way, no failure to write ends it."""

import contextlib
import logging
import os
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.engine.result import Checkpoint
from evojax_elm.engine.store import bundle, files, lock, outputs, record
from evojax_elm.engine.store.checkpoints import CheckpointFolder, Checkpoints
from evojax_elm.engine.store.journal import JournalFile
from evojax_elm.engine.store.record import Record

_log = logging.getLogger("evojax_elm")


class RunDirectory(contextlib.ExitStack):
    def __init__(self, path: str | os.PathLike[str], policy: Checkpoints) -> None:
        super().__init__()
        self.path, self._policy = files.place(path), policy
        self._checkpoints = CheckpointFolder(self.path)
        self._saved = 0  # The generation of the newest checkpoint.
        self._rows: int | None = -1  # How many history.csv holds; None after a failure.
        self._is_unused = False

    def open(self, wanted: Record, arrays: dict[str, np.ndarray]) -> Checkpoint | None:
        """Claim the directory for this run, and give the checkpoint to go on from, if any."""
        self._record = wanted
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._check_ours()
            self._check_claim = self.enter_context(lock.claimed(self.path))
            saved = None
            if (self.path / record.NAME).exists():
                saved = self._resume()
            else:
                self._begin(arrays)
            files.write_json(self.path / record.NAME, self._record)
        except OSError as error:
            raise ConfigurationError(
                f"cannot write to {self.path}: {error.strerror or error}; make room there, or "
                "choose another directory"
            ) from None
        return saved

    def log(self, rows: dict[str, np.ndarray], history: Callable[[], Any], total: int) -> None:
        """Add a chunk's rows at once, so that a run can be watched. A bucket waits for a `save`."""
        before, self._is_unused = total - len(rows["score"]), False
        if not files.is_local(self.path) or self._rows is None:
            return
        with self._attempt("history.csv"):
            known, self._rows = self._rows, None
            if known == before:
                outputs.append_history(self.path, rows, before)
            else:
                outputs.write_history(self.path, history())
            self._rows = total

    def save(self, checkpoint: Checkpoint) -> bool:
        """Whether all was written."""
        with self._attempt(f"generation {checkpoint.generations}"):
            self._check_claim()
            self._checkpoints.write(checkpoint, self._policy.keep)
            self._saved = checkpoint.generations
        with self._attempt("history.csv and best.json"):
            self._check_claim()
            if checkpoint.history and self._rows != checkpoint.generations:
                outputs.write_history(self.path, checkpoint.history)
                self._rows = checkpoint.generations
            outputs.write_best(self.path, checkpoint.best)
            return self._saved == self._rows == checkpoint.generations
        return False

    def finish(self, checkpoint: Checkpoint, keepsakes: dict[str, Any]) -> None:
        """`run.json` gets a result only if all else was written."""
        if not self.save(checkpoint):
            return
        self._record["result"] = {
            "best_fitness": outputs.fitness_or_none(checkpoint.best.score),
            "generations": checkpoint.generations,
            "evaluations": checkpoint.evaluations,
            "seconds": round(checkpoint.seconds, 3),
            "stop": checkpoint.stop,
        }
        with self._attempt("the result"):
            self._check_claim()
            for name, content in keepsakes.items():
                outputs.write_keepsake(self.path / name, content)
            files.write_json(self.path / record.NAME, self._record)

    def _check_ours(self) -> None:
        names = set(files.names_in(self.path)) - {lock.NAME, "lost+found"}
        ours = record.NAME in names or all(
            name.startswith((record.ARRAYS, record.NAME + files.DRAFT)) for name in names
        )
        if not ours:
            raise ConfigurationError(
                f"{self.path} holds other files, and a run never overwrites; "
                "choose a new or empty directory"
            )

    def _begin(self, arrays: dict[str, np.ndarray]) -> None:
        self._is_unused = True
        self.push(self._give_up_if_unused)
        if arrays:
            try:
                bundle.write(self.path / record.ARRAYS, None, arrays)
            except ValueError as error:  # As TensorStore reports a failure to write.
                raise OSError(error) from error

    def _resume(self) -> Checkpoint | None:
        stored, wanted = record.read(self.path), self._record
        record.check_same(self.path, stored, wanted, self._policy.check_code)
        saved = self._checkpoints.newest(set_aside=True)
        if saved is None and stored["start"] != wanted["start"]:
            raise ConfigurationError(
                f"{self.path} began from a state that it does not hold; give that state= again"
            )
        # The checksums of code must be this Python's, since the record now names its version.
        self._record = wanted | {"start": stored["start"]}
        self._saved = saved.generations if saved else 0
        _log.info("Resuming %s after generation %d.", self.path, self._saved)
        return saved

    def _give_up_if_unused(self, kind: type[BaseException] | None, *_: Any) -> None:
        """A mistake that shows in the first generation must not bind the directory to itself."""
        if kind and issubclass(kind, Exception) and self._is_unused:
            if JournalFile(self.path).entries():  # They were paid for.
                return
            for folder in (self._checkpoints.path, self.path / record.ARRAYS):
                folder.rmtree(missing_ok=True)
            for name in ("best.json", record.NAME, lock.NAME):
                (self.path / name).unlink(missing_ok=True)

    @contextlib.contextmanager
    def _attempt(self, what: str) -> Iterator[None]:
        try:
            yield
        except ConfigurationError:
            raise
        except Exception as error:
            _log.warning(
                "Could not save %s in %s (%s). The run goes on and tries again; a kill would lose "
                "the work after generation %d.",
                *(what, self.path, " ".join(str(error).split())[:200], self._saved),
            )
