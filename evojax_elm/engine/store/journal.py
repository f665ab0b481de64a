"""`journal.jsonl`: one line for each answer that a run has waited or paid for."""

import json
import os
import threading
import uuid
from typing import Any

from evojax_elm.core.errors import ModelError
from evojax_elm.engine.store import files

NAME, _IN_A_BUCKET = "journal.jsonl", "journal"


class NoJournal:
    def entries(self) -> list[dict[str, Any]]:
        return []

    def add(self, entry: dict[str, Any]) -> None:
        pass


class JournalFile:
    """A bucket cannot append, so there each line is an object of its own."""

    def __init__(self, folder: Any) -> None:
        self._folder, self._lock = folder, threading.Lock()

    def entries(self) -> list[dict[str, Any]]:
        parts = self._folder / _IN_A_BUCKET
        paths = [self._folder / NAME, *(parts / name for name in files.names_in(parts))]
        lines = (line for path in paths if path.exists() for line in path.read_bytes().splitlines())
        return list(filter(None, map(_entry, lines)))

    def add(self, entry: dict[str, Any]) -> None:
        line = json.dumps(entry).encode() + b"\n"
        try:
            if not files.is_local(self._folder):
                (self._folder / _IN_A_BUCKET / f"{uuid.uuid4().hex}.json").write_bytes(line)
                return
            with self._lock, open(self._folder / NAME, "ab+") as file:  # noqa: PTH123
                file.seek(max(file.tell() - 1, 0))
                is_torn = file.read(1) not in (b"", b"\n")
                file.write(b"\n" * is_torn + line)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise ModelError(
                f"cannot keep replies in {self._folder} ({error.strerror or error}), so no more "
                "are asked for; make room there, and resume"
            ) from None


def _entry(line: bytes) -> dict[str, Any] | None:
    """None for a line that a crash cut short."""
    try:
        return dict(json.loads(line))
    except TypeError, ValueError:
        return None
