"""Functions that `run` calls after every generation."""

import contextlib
import dataclasses
import os
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from evojax_elm.core.extras import require
from evojax_elm.engine.loop import Loop, Rows
from evojax_elm.engine.result import Stop
from evojax_elm.engine.state import State
from evojax_elm.engine.store import files


@dataclasses.dataclass(frozen=True)
class Report:
    """What a callback sees after a generation.

    Attributes:
        generation: Generations made so far, as the result will count them.
        metrics: The generation's row of the history.
        state: A copy, which the callback may keep.
    """

    generation: int
    seconds: float
    metrics: dict[str, Any]
    state: State


Callback = Callable[[Report], bool | None]


def call_back(callbacks: Sequence[Callback], loop: Loop, rows: Rows) -> Stop | None:
    if not callbacks:
        return None
    metrics = {name: values[-1].tolist() for name, values in rows.items()}
    state = loop.with_host_state(_copy(loop.local_state()))
    report = Report(loop.generations, loop.budget.elapsed, metrics, state)
    try:
        answers = [callback(report) for callback in callbacks]
    except KeyboardInterrupt:
        return "interrupt"
    # Only a boolean counts, since `lambda report: file.write(...)` returns a number.
    stops = any(np.asarray(answer).dtype == bool and answer for answer in answers)
    return "callback" if stops else None


@jax.jit
def _copy(state: State) -> State:
    return jax.tree.map(jax.numpy.copy, state)


class TensorBoard(contextlib.AbstractContextManager["TensorBoard"]):
    """A callback that logs the history. Of several processes, only the first writes.

    What it logged after a resumed run's checkpoint is hidden, so no curve doubles back.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder, self._library = (
            os.fspath(files.place(folder)),
            require("tensorboardX", "tensorboard"),
        )
        self._writer: Any = None

    def __call__(self, report: Report) -> None:
        if jax.process_index() > 0:
            return
        if self._writer is None:
            self._writer = self._library.SummaryWriter(
                self._folder, purge_step=report.generation, flush_secs=5
            )
        for name, value in report.metrics.items():
            if np.ndim(value) == 0 and np.isfinite(value):
                self._writer.add_scalar(name, value, report.generation)

    def __exit__(self, *_: Any) -> None:
        if self._writer is not None:
            self._writer.close()
        self._writer = None
