"""The host loop."""

import contextlib
import os
from collections.abc import Callable, Sequence
from typing import Any

from jax import Array
from jax.sharding import Mesh

from evojax_elm.core.algorithm import Algorithm
from evojax_elm.core.attendant import Duty, HostAlgorithm
from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.settings import Size, checked
from evojax_elm.core.task import Task
from evojax_elm.core.trees import is_traced
from evojax_elm.engine.budget import Budget
from evojax_elm.engine.callbacks import Callback
from evojax_elm.engine.checks import checked_arguments, refuse_mesh
from evojax_elm.engine.devices import Devices
from evojax_elm.engine.driver import Driver
from evojax_elm.engine.host.loop import HostLoop
from evojax_elm.engine.loop import Loop
from evojax_elm.engine.progress import progress_bar
from evojax_elm.engine.result import Checkpoint, Result
from evojax_elm.engine.state import State
from evojax_elm.engine.store import record
from evojax_elm.engine.store.checkpoints import Checkpoints
from evojax_elm.engine.store.directory import RunDirectory
from evojax_elm.engine.store.journal import JournalFile, NoJournal
from evojax_elm.engine.threads import ThreadedLoop


def run(
    algorithm: Algorithm,
    task: Task,
    key: Array,
    *,
    generations: int | None = None,
    evaluations: int | None = None,
    seconds: float | None = None,
    target: float | None = None,
    calls: int | None = None,
    tokens: int | None = None,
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
        calls, tokens: The most that a language model is asked for, counted as generations are.
        state: A result or its state, to carry on from; or a state from ask and tell by hand.
        batch_size: The most individuals that a device evaluates at once, which bounds memory.
        mesh: The devices that share the population, on one host or several.
        out: A directory for the history and checkpoints. If it holds this run, that is resumed.
            SIGTERM then saves and raises `SystemExit`.
        checkpoints: When to save there, and how many to keep.
        progress: Whether to show a bar; by default, in a terminal or a notebook.
        callbacks: Each is given a `Report` after every generation, and may return True to stop.
    """
    algorithm, task, key = checked_arguments(algorithm, task, key, has_host=True)
    if is_traced((algorithm, task, key)):
        raise ConfigurationError("run is a host loop; under jit or vmap, use evolve")
    limits: dict[str, Any] = {
        "generations": generations,
        "evaluations": evaluations,
        "seconds": seconds,
        "target": target,
        "calls": calls,
        "tokens": tokens,
    }
    budget = Budget.of(algorithm.population_size, **limits)
    budget.check_suits(algorithm)
    batch_size = checked("batch_size", Size | None, batch_size)
    callbacks = checked("callbacks", tuple[Callable[..., Any], ...], callbacks)
    policy = checked("checkpoints", Checkpoints | None, checkpoints) or Checkpoints()
    if checkpoints and out is None:
        raise ConfigurationError("checkpoints need a directory; give one as out (--out)")
    devices = Devices(mesh)
    refuse_mesh(task, mesh)
    if devices.processes > 1 and isinstance(algorithm, HostAlgorithm):
        raise ConfigurationError(f"{type(algorithm).__name__} runs on one host; start one process")
    devices.check_alike((algorithm, task, key))
    state = state.state if isinstance(state, Result) else state

    with contextlib.ExitStack() as stack:
        driver = Driver(stack, callbacks, None if out is None else policy)
        saved = None
        if out is not None:
            directory = stack.enter_context(RunDirectory(out, policy))
            driver.directory = directory if devices.leads else None
            options = limits | {"batch_size": batch_size, "checkpoints": policy}
            facts = algorithm, task, key, state, options, devices.described()
            saved = devices.from_leader(lambda: directory.open(*record.made(*facts)))
            budget = budget.after(saved.seconds if saved else 0)
        attendant = None
        if isinstance(algorithm, HostAlgorithm):
            duty = _duty(task, saved, state, budget, driver)
            attendant = stack.enter_context(algorithm.attendant(duty))
        show = stack.enter_context(progress_bar(progress if devices.leads else False, budget))
        kind: type[Loop] = HostLoop if task.on_host else ThreadedLoop if mesh is None else Loop
        loop = kind(algorithm, task, key, saved or state, budget, batch_size, devices, attendant)
        stack.callback(loop.close)
        if out is not None and state is not None and not saved:
            driver.save(loop)  # So that a resume needs no `state`.
        # It may have been killed between its callback's last word and its own end.
        return driver.drive(loop, show, ask_again=bool(saved and saved.stop == "callback"))


def _duty(task: Task, saved: Checkpoint | None, given: Any, budget: Budget, driver: Driver) -> Duty:
    state = saved.state if saved else given
    if state is not None and not (isinstance(state, State) and state.host_state):
        raise ConfigurationError(
            "state= lacks what this algorithm keeps on the host; give one of its results, whole"
        )
    return Duty(
        task=task,
        host_state=state and state.host_state,
        journal=JournalFile(driver.directory.path) if driver.directory else NoJournal(),
        calls=budget.calls,
        tokens=budget.tokens,
        since=int(state.generation if state else 0) - (saved.generations if saved else 0),
        stopping=driver.stopping,
    )
