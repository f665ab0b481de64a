"""One run at a time in a directory. A dead run's claim lapses by itself."""

import contextlib
import itertools
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from typing import Any

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.engine.store.files import is_local, refresh

NAME = "run.lock"
_BEAT_SECONDS, _MISSED_BEATS = 5.0, 6

Check = Callable[[], None]
"""Raises if the directory is no longer this run's."""


def claimed(folder: Any) -> contextlib.AbstractContextManager[Check]:
    return _locked(folder) if is_local(folder) else _leased(folder)


def _taken(folder: Any) -> ConfigurationError:
    return ConfigurationError(
        f"another run is writing to {folder}; stop that one, or choose another directory"
    )


@contextlib.contextmanager
def _locked(folder: Any) -> Iterator[Check]:
    """The operating system lets go of the lock when its process ends, however it ends."""
    import filelock

    try:
        held = filelock.FileLock(str(folder / NAME)).acquire(blocking=False)
    except filelock.Timeout:
        raise _taken(folder) from None
    with held:
        yield lambda: None


@contextlib.contextmanager
def _leased(folder: Any) -> Iterator[Check]:
    """A bucket has no locks, so the holder keeps rewriting a file. No clocks are compared."""
    lease, token, done = folder / NAME, uuid.uuid4().hex, threading.Event()

    def holder() -> str:
        refresh(lease)
        with contextlib.suppress(FileNotFoundError):
            return str(lease.read_text())
        return ""

    def check() -> None:
        if not holder().startswith(token):
            raise _taken(folder)

    def beat() -> None:
        for count in itertools.count(1):
            if done.wait(_BEAT_SECONDS):
                return
            with contextlib.suppress(OSError, ConfigurationError):
                check()
                lease.write_text(f"{token} {count}")

    first = holder()
    for _ in range(_MISSED_BEATS if first else 0):
        time.sleep(_BEAT_SECONDS)
        if holder() not in (first, ""):
            raise _taken(folder)
    lease.write_text(f"{token} 0")
    time.sleep(_BEAT_SECONDS / 2)  # Of two that wrote at once, the later one stays.
    check()
    (heart := threading.Thread(target=beat, daemon=True)).start()
    try:
        yield check
    finally:
        done.set()
        heart.join()
        if holder().startswith(token):
            lease.unlink()
