"""The host loop."""

import contextlib
import dataclasses
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax import Array

from evojax_elm.core.algorithm import Algorithm
from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.settings import Size, checked
from evojax_elm.core.task import Task
from evojax_elm.core.trees import is_traced
from evojax_elm.engine.budget import Budget
from evojax_elm.engine.checks import checked_arguments
from evojax_elm.engine.chunk import LONGEST_CHUNK
from evojax_elm.engine.directory import RunDirectory
from evojax_elm.engine.host.loop import HostLoop
from evojax_elm.engine.interrupt import deferred_interrupt
from evojax_elm.engine.loop import Loop
from evojax_elm.engine.progress import progress_bar
from evojax_elm.engine.result import Result, Stop
from evojax_elm.engine.state import State, carried_to


@dataclasses.dataclass(frozen=True)
class Report:
    """What a callback sees after a generation.

    Attributes:
        generation: Generations made by this call so far.
        metrics: The generation's row of the history.
        state: A copy, which the callback may keep.
    """

    generation: int
    seconds: float
    metrics: dict[str, Any]
    state: State


Callback = Callable[[Report], bool | None]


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
    out: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
    callbacks: Sequence[Callback] = (),
) -> Result:
    """Evolve until the first limit is reached, with capacity that grows as needed.

    Ctrl-C returns the result so far. For one key, the result does not depend on `batch_size`, on
    callbacks, or on where the run was paused and carried on.

    Args:
        generations, evaluations: The most that this call makes.
        seconds: Wall time, compiling included. At least one generation runs.
        target: Stop at the generation whose `best` scores this much.
        state: A result or its state, to carry on from; or a state from ask and tell by hand.
        batch_size: The most individuals evaluated at once, which bounds memory.
        out: A new or empty directory, for the history and the best genome.
        progress: Whether to show a bar; by default, in a terminal or a notebook.
        callbacks: Each is given a `Report` after every generation, and may return True to stop.
    """
    algorithm, task, key = checked_arguments(algorithm, task, key)
    if is_traced((algorithm, task, key)):
        raise ConfigurationError("run is a host loop; under jit or vmap, use evolve")
    budget = Budget.of(
        algorithm.population_size,
        generations=generations,
        evaluations=evaluations,
        seconds=seconds,
        target=target,
    )
    batch_size = checked("batch_size", Size | None, batch_size)
    callbacks = checked("callbacks", tuple[Callable[..., Any], ...], callbacks)

    with contextlib.ExitStack() as stack:
        interrupted = stack.enter_context(deferred_interrupt())
        directory = None if out is None else stack.enter_context(RunDirectory(out))
        show = stack.enter_context(progress_bar(progress, budget))
        kind: type[Loop] = HostLoop if task.on_host else Loop
        loop = kind(algorithm, task, key, state, budget, batch_size)
        stack.callback(loop.close)
        if directory:
            directory.begin(algorithm, task, key)

        def finish(stop: Stop) -> Result:
            result = loop.result(stop)
            if directory:
                keepsakes = algorithm.keepsakes(result.state.algorithm_state)
                directory.finish(result, keepsakes, budget.elapsed)
            return result

        stop: Stop | None = None
        while stop is None:
            asked_to_stop = None
            if rows := loop.advance(most=1 if callbacks else LONGEST_CHUNK):
                show(loop.generations, rows)
                if directory:
                    directory.append(rows)
                try:
                    asked_to_stop = _call_back(callbacks, loop, rows)
                except Exception:
                    finish("callback")  # A faulty callback must not cost the best genome.
                    raise
            if interrupted.is_set() and loop.generations:
                asked_to_stop = "interrupt"
            stop = "target" if loop.reached else asked_to_stop or budget.spent(loop.generations)
        return finish(stop)


def _call_back(
    callbacks: Sequence[Callback], loop: Loop, rows: dict[str, np.ndarray]
) -> Stop | None:
    if not callbacks:
        return None
    metrics = {name: values[-1].tolist() for name, values in rows.items()}
    report = Report(
        loop.generations, loop.budget.elapsed, metrics, carried_to(loop.task, loop.state)
    )
    try:
        answers = [callback(report) for callback in callbacks]
    except KeyboardInterrupt:
        return "interrupt"
    # Only a boolean counts, since `lambda report: file.write(...)` returns a number.
    stops = any(np.asarray(answer).dtype == bool and answer for answer in answers)
    return "callback" if stops else None
