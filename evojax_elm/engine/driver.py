"""What `run` does between chunks."""

import contextlib
import signal
import time
import typing
from collections.abc import Callable, Sequence

from evojax_elm.core.errors import ModelError
from evojax_elm.engine.callbacks import Callback, TensorBoard, call_back
from evojax_elm.engine.chunk import LONGEST_CHUNK
from evojax_elm.engine.loop import Loop, Rows
from evojax_elm.engine.result import Result, Stop
from evojax_elm.engine.signals import TERMINATED, deferred
from evojax_elm.engine.store.checkpoints import Checkpoints
from evojax_elm.engine.store.directory import RunDirectory

# So many take long enough to write that it is better done while the next chunk runs.
_MANY_ROWS = 128
# Where processes differ on why to stop, the latest of these holds.
_STOPS: tuple[Stop | None, ...] = (None, *reversed(typing.get_args(Stop)))


class Driver:
    """Between chunks: reports, saves, and decides whether to go on, as one over all processes."""

    def __init__(
        self, stack: contextlib.ExitStack, callbacks: Sequence[Callback], policy: Checkpoints | None
    ) -> None:
        self.directory: RunDirectory | None = None
        self._callbacks, self._policy = callbacks, policy
        self._interrupted = stack.enter_context(deferred(signal.SIGINT))
        self._terminated = stack.enter_context(deferred(signal.SIGTERM)) if policy else None
        for callback in callbacks:
            if isinstance(callback, TensorBoard):
                stack.enter_context(callback)
        self._saved_at, self._seconds_to_save = time.perf_counter(), 0.0
        self._fault: Exception | None = None
        self._unlogged: Rows | None = None

    def drive(self, loop: Loop, show: Callable[[int, Rows], None], ask_again: bool) -> Result:
        stop, _ = self._decide(loop, loop.history() if ask_again else None)
        while stop is None:
            most = 1 if self._callbacks else LONGEST_CHUNK
            if every := self._policy and self._policy.every:
                most = min(most, every - loop.generations % every)
            try:
                rows = loop.advance(most, meanwhile=lambda: self._log(loop))
            except ModelError as error:  # What was paid for so far must not be lost.
                self._fault, stop = error, "unfinished"
                break
            if rows:
                show(loop.generations, rows)
                self._unlogged = rows
                if len(rows["score"]) < _MANY_ROWS:
                    self._log(loop)
            stop, saves = self._decide(loop, rows)
            if saves and stop is None:
                self.save(loop)

        self._log(loop)
        terminated = stop == "unfinished"
        last = loop.checkpoint(stop, closing_test=not terminated)
        if self.directory and terminated:
            self.directory.save(last)
        elif self.directory:
            self.directory.finish(last, loop.keepsakes(last))
        loop.devices.largest([0])  # No process may end before the first has saved.
        if isinstance(self._fault, ModelError):
            self._fault.result = loop.result(last)
        if self._fault:
            raise self._fault
        if terminated:
            raise SystemExit(TERMINATED)
        return loop.result(last)

    def stopping(self) -> bool:
        """Whether a signal has asked the run to end."""
        return any(each and each.is_set() for each in (self._interrupted, self._terminated))

    def save(self, loop: Loop) -> None:
        self._log(loop)
        began, checkpoint = time.perf_counter(), loop.checkpoint("unfinished")
        if self.directory:
            self.directory.save(checkpoint)
        self._saved_at = time.perf_counter()
        self._seconds_to_save = self._saved_at - began

    def _log(self, loop: Loop) -> None:
        rows, self._unlogged = self._unlogged, None
        if rows and self.directory:
            self.directory.log(rows, loop.history, loop.generations)

    def _decide(self, loop: Loop, rows: Rows | None) -> tuple[Stop | None, bool]:
        """Whether to stop, and whether to save."""
        asked: Stop | None = None
        try:
            asked = call_back(self._callbacks, loop, rows) if rows else None
        except Exception as error:  # A faulty callback must not cost the run.
            self._fault, asked = error, "callback"
        if self._interrupted.is_set() and loop.generations:
            asked = "interrupt"
        stop = (
            "target"
            if loop.reached
            else asked or loop.exhausted or loop.budget.spent(loop.generations)
        )
        if not stop and self._terminated and self._terminated.is_set():
            stop = "unfinished"

        waited = time.perf_counter() - self._saved_at
        saves = False
        if rows and self.directory and self._policy:
            saves = self._policy.is_due(loop.generations, waited, self._seconds_to_save)
        agreed = loop.devices.largest([_STOPS.index(stop), saves, -loop.length])
        loop.length = -agreed[2]
        return _STOPS[agreed[0]], bool(agreed[1])
