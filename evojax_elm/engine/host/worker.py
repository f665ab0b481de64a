"""What runs in a worker process."""

import os
import pickle
import signal
import threading
import time
import traceback
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
import psutil

from evojax_elm.core.host import HostTask


class Failure(NamedTuple):
    cause: str  # One line, the same for failures of one kind.
    details: str = ""

    @classmethod
    def of(cls, error: BaseException) -> Failure:
        place = traceback.extract_tb(error.__traceback__)[-1]
        cause = f"raised {type(error).__name__} in {place.name}, line {place.lineno}"
        return cls(cause, "".join(traceback.format_exception(error)))


def outcomes(task: HostTask, structure: Any, leaves: list[np.ndarray]) -> Iterator[Any]:
    """An outcome or a `Failure` for each job. A job is `(seed, phenotype)`, on a leading axis."""
    for row in zip(*leaves, strict=True):
        # Copies, since a function may well write to its argument.
        seed, phenotype = structure.unflatten(map(np.array, row))
        try:
            yield jax.tree.map(np.asarray, task.work(int(seed), phenotype))
        except Exception as error:
            yield Failure.of(error)


def serve(connection: Any, parent: int) -> None:
    """Take the task, say so with None, then answer each block of jobs one job at a time."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)  # The parent decides when to stop.
    threading.Thread(target=_die_with, args=(psutil.Process(parent),), daemon=True).start()
    try:
        task = connection.recv()
    except Exception as error:
        connection.send(Failure.of(error))
        return
    connection.send(None)
    known, structure = b"", None
    while True:
        try:
            skeleton, leaves = connection.recv()
        except EOFError:
            return
        # Unpickling makes new functions, for which JAX would compile again.
        if skeleton != known:
            known, structure = skeleton, jax.tree.structure(pickle.loads(skeleton))
        for outcome in outcomes(task, structure, leaves):
            connection.send(outcome)


def _die_with(parent: psutil.Process) -> None:
    while parent.is_running() and os.getppid() == parent.pid:
        time.sleep(1)
    os._exit(1)
