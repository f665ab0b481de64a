"""The host loop."""

import contextlib
import os
import signal
import time
import typing
from collections.abc import Callable, Sequence
from typing import Any

from jax import Array
from jax.sharding import Mesh

from evojax_elm.core.algorithm import Algorithm
from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.settings import Size, checked
from evojax_elm.core.task import Task
from evojax_elm.core.trees import is_traced
from evojax_elm.engine.budget import Budget
from evojax_elm.engine.callbacks import Callback, TensorBoard, call_back
from evojax_elm.engine.checks import checked_arguments
from evojax_elm.engine.chunk import LONGEST_CHUNK
from evojax_elm.engine.devices import Devices
from evojax_elm.engine.host.loop import HostLoop
from evojax_elm.engine.loop import Loop, Rows
from evojax_elm.engine.progress import progress_bar
from evojax_elm.engine.result import Result, Stop
from evojax_elm.engine.signals import TERMINATED, deferred
from evojax_elm.engine.store import record
from evojax_elm.engine.store.checkpoints import Checkpoints
from evojax_elm.engine.store.directory import RunDirectory

# Where processes differ on why to stop, the latest of these holds.
_STOPS: tuple[Stop | None, ...] = (None, *reversed(typing.get_args(Stop)))


def run(
    algorithm: Algorithm,
    task: Task,
    key: Array,
    *,
    generations: int | None = None,
    evaluations: int | None = None,
    seconds: float | None = None,
    target: float | None = None,
    state: Any = None,
    batch_size: int | None = None,
    mesh: Mesh | None = None,
    out: str | os.PathLike[str] | None = None,
    checkpoints: Checkpoints | None = None,
    progress: bool | None = None,
    callbacks: Sequence[Callback] = (),
) -> Result:
    """Evolve until the first limit is reached, with capacity that grows as needed.

    Ctrl-C returns the result so far. For one key, the result does not depend on `batch_size`, on
    callbacks, or on where the run was paused, killed and carried on.

    Args:
        generations, evaluations: The most that this call makes; with `out`, that the directory has.
        seconds: Wall time, compiling included, counted likewise. At least one generation runs.
        target: Stop at the generation whose `best` scores this much.
        state: A result or its state, to carry on from; or a state from ask and tell by hand.
        batch_size: The most individuals that a device evaluates at once, which bounds memory.
        mesh: The devices that share the population, on one host or several.
        out: A directory for the history and checkpoints. If it holds this run, that is resumed.
            SIGTERM then saves and raises `SystemExit`.
        checkpoints: When to save there, and how many to keep.
        progress: Whether to show a bar; by default, in a terminal or a notebook.
        callbacks: Each is given a `Report` after every generation, and may return True to stop.
    """
    algorithm, task, key = checked_arguments(algorithm, task, key)
    if is_traced((algorithm, task, key)):
        raise ConfigurationError("run is a host loop; under jit or vmap, use evolve")
    limits: dict[str, Any] = {
        "generations": generations,
        "evaluations": evaluations,
        "seconds": seconds,
        "target": target,
    }
    budget = Budget.of(algorithm.population_size, **limits)
    batch_size = checked("batch_size", Size | None, batch_size)
    callbacks = checked("callbacks", tuple[Callable[..., Any], ...], callbacks)
    policy = checked("checkpoints", Checkpoints | None, checkpoints) or Checkpoints()
    if checkpoints and out is None:
        raise ConfigurationError("checkpoints need a directory; give one as out (--out)")
    devices = Devices(mesh)
    if mesh is not None and task.on_host:
        raise ConfigurationError(f"{task.label} runs on the host's pool; leave mesh= out")
    devices.check_alike((algorithm, task, key))
    state = state.state if isinstance(state, Result) else state

    with contextlib.ExitStack() as stack:
        driver = _Driver(stack, callbacks, None if out is None else policy)
        saved = None
        if out is not None:
            directory = stack.enter_context(RunDirectory(out, policy))
            driver.directory = directory if devices.leads else None
            options = limits | {"batch_size": batch_size, "checkpoints": policy}
            facts = algorithm, task, key, state, options, devices.described()
            saved = devices.from_leader(lambda: directory.open(*record.made(*facts)))
            budget = budget.after(saved.seconds if saved else 0)
        show = stack.enter_context(progress_bar(progress if devices.leads else False, budget))
        kind: type[Loop] = HostLoop if task.on_host else Loop
        loop = kind(algorithm, task, key, saved or state, budget, batch_size, devices)
        stack.callback(loop.close)
        if out is not None and state is not None and not saved:
            driver.save(loop)  # So that a resume needs no `state`.
        # It may have been killed between its callback's last word and its own end.
        return driver.drive(loop, show, ask_again=bool(saved and saved.stop == "callback"))


class _Driver:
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

    def drive(self, loop: Loop, show: Callable[[int, Rows], None], ask_again: bool) -> Result:
        stop, _ = self._decide(loop, loop.history() if ask_again else None)
        while stop is None:
            most = 1 if self._callbacks else LONGEST_CHUNK
            if every := self._policy and self._policy.every:
                most = min(most, every - loop.generations % every)
            if rows := loop.advance(most):
                show(loop.generations, rows)
                if self.directory:
                    self.directory.log(rows, loop.history, loop.generations)
            stop, saves = self._decide(loop, rows)
            if saves and stop is None:
                self.save(loop)

        terminated = stop == "unfinished"
        last = loop.checkpoint(stop, closing_test=not terminated)
        if self.directory and terminated:
            self.directory.save(last)
        elif self.directory:
            self.directory.finish(last, loop.algorithm.keepsakes(last.state.algorithm_state))
        loop.devices.largest([0])  # No process may end before the first has saved.
        if self._fault:
            raise self._fault
        if terminated:
            raise SystemExit(TERMINATED)
        return loop.result(last)

    def save(self, loop: Loop) -> None:
        began, checkpoint = time.perf_counter(), loop.checkpoint("unfinished")
        if self.directory:
            self.directory.save(checkpoint)
        self._saved_at = time.perf_counter()
        self._seconds_to_save = self._saved_at - began

    def _decide(self, loop: Loop, rows: Rows | None) -> tuple[Stop | None, bool]:
        """Whether to stop, and whether to save."""
        asked: Stop | None = None
        try:
            asked = call_back(self._callbacks, loop, rows) if rows else None
        except Exception as error:  # A faulty callback must not cost the run.
            self._fault, asked = error, "callback"
        if self._interrupted.is_set() and loop.generations:
            asked = "interrupt"
        stop = "target" if loop.reached else asked or loop.budget.spent(loop.generations)
        if not stop and self._terminated and self._terminated.is_set():
            stop = "unfinished"

        waited = time.perf_counter() - self._saved_at
        saves = False
        if rows and self.directory and self._policy:
            saves = self._policy.is_due(loop.generations, waited, self._seconds_to_save)
        agreed = loop.devices.largest([_STOPS.index(stop), saves, -loop.length])
        loop.length = -agreed[2]
        return _STOPS[agreed[0]], bool(agreed[1])
