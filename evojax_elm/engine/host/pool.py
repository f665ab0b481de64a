"""A pool in which a worker that raises, hangs or dies costs one job.

Executors from libraries fail all pending jobs when one worker dies, and cannot time out one job.
"""

import collections
import contextlib
import multiprocessing.connection
import os
import signal
import time
from typing import Any

import jax
import numpy as np
import psutil

from evojax_elm.core.errors import ConfigurationError, WorkerError
from evojax_elm.core.host import THREAD_LIMITS, HostTask
from evojax_elm.engine.host.worker import Failure, outcomes, serve

_FIRST_TIMEOUT, _SHORTEST_TIMEOUT, _PATIENCE = 3600.0, 60.0, 100
_BLOCKS_A_WORKER = 4  # Of the jobs that are left, so blocks shrink towards the end.


class _Worker:
    def __init__(self, task: bytes) -> None:
        from loky.backend import get_context

        # Loky's processes neither fork JAX's threads nor run the user's script again.
        context = get_context("loky")
        self.connection, far_end = context.Pipe()
        variables = {name: os.environ.get(name, "1") for name in THREAD_LIMITS}
        self.process = context.Process(
            target=serve, args=(far_end, os.getpid()), env=variables | {"JAX_PLATFORMS": "cpu"}
        )
        self.process.start()
        far_end.close()
        self.ready = False
        self.jobs: collections.deque[int] = collections.deque()
        self.since = time.monotonic()
        self.send(task)

    def send(self, message: bytes) -> None:
        # A dead worker is noticed where its answer is due.
        with contextlib.suppress(OSError):
            self.connection.send_bytes(message)

    def kill(self) -> None:
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(self.process.pid)
            for each in [process, *process.children(recursive=True)]:
                each.kill()
        self.process.join()
        self.connection.close()


class ProcessPool:
    def __init__(self, task: HostTask) -> None:
        from loky import cpu_count

        self._task = task = jax.device_get(task.for_workers())
        self._size = cpu_count() if task.pool.workers is None else task.pool.workers
        self._pickled_task = _pickled(task) if self._size else b""
        self._workers: list[_Worker] = []
        self._skeletons: dict[Any, bytes] = {}
        self._slowest: float | None = None
        self._ever_ready = False

    def map(self, jobs: Any) -> list[Any]:
        """An outcome or a `Failure` for each job along the leading axis."""
        leaves, structure = jax.tree.flatten(jobs)
        if not self._size:
            return list(outcomes(self._task, structure, leaves))
        if structure not in self._skeletons:
            self._skeletons[structure] = _pickled(jax.tree.unflatten(structure, [0] * len(leaves)))
        results: dict[int, Any] = {}
        waiting = collections.deque(range(count := len(leaves[0])))
        while len(results) < count:
            while len(self._workers) < min(self._size, count):
                self._workers.append(_Worker(self._pickled_task))
            for worker in self._workers:
                if worker.ready and waiting and not worker.jobs:
                    size = max(len(waiting) // (_BLOCKS_A_WORKER * self._size), 1)
                    worker.jobs.extend(waiting.popleft() for _ in range(size))
                    block = [leaf[np.array(worker.jobs)] for leaf in leaves]
                    worker.send(_pickled((self._skeletons[structure], block)))
                    worker.since = time.monotonic()
            self._collect(results, waiting)
        return [results[job] for job in range(count)]

    def close(self) -> None:
        while self._workers:
            self._workers.pop().kill()

    def _collect(self, results: dict[int, Any], waiting: collections.deque[int]) -> None:
        busy = [worker for worker in self._workers if worker.jobs or not worker.ready]
        # Woken each second too: a pipe stays open after a death if a grandchild holds its end.
        nearest = min(1, *(self._time_left(worker) for worker in busy))
        answered = multiprocessing.connection.wait([each.connection for each in busy], nearest)
        for worker in busy:
            failure = None
            if worker.connection in answered:
                failure = self._receive(worker, results)
            elif not worker.process.is_alive() and not worker.connection.poll():
                failure = _death(worker)
            elif self._time_left(worker) <= 0:
                seconds = f"It gave no answer in {time.monotonic() - worker.since:.1f} s"
                failure = Failure("hung", f"{seconds}; if it needs longer, set Pool(timeout=).")
            if failure is None:
                continue
            self._workers.remove(worker)
            worker.kill()
            if not self._ever_ready:
                raise WorkerError(f"a worker {failure.cause} while starting.\n{failure.details}")
            # Even a worker that fails to start costs a job, so that this always ends.
            if owed := worker.jobs or waiting:
                results[owed.popleft()] = failure
            waiting.extend(worker.jobs)

    def _receive(self, worker: _Worker, results: dict[int, Any]) -> Failure | None:
        """Take one answer. Returns why the worker is lost, if it is."""
        try:
            answer = worker.connection.recv()
        except EOFError, OSError:
            return _death(worker)
        if not worker.ready:
            worker.ready = answer is None
            self._ever_ready |= worker.ready
            return answer
        results[worker.jobs.popleft()] = answer
        took, worker.since = time.monotonic() - worker.since, time.monotonic()
        if not isinstance(answer, Failure):
            self._slowest = max(self._slowest or 0, took)
        return None

    def _time_left(self, worker: _Worker) -> float:
        limit = _FIRST_TIMEOUT
        if worker.ready and self._task.pool.timeout:
            limit = self._task.pool.timeout
        elif worker.ready and self._slowest is not None:
            limit = max(_PATIENCE * self._slowest, _SHORTEST_TIMEOUT)
        return worker.since + limit - time.monotonic()


def _death(worker: _Worker) -> Failure:
    worker.process.join(1)
    code = worker.process.exitcode or 0
    return Failure(f"died ({signal.strsignal(-code) if code < 0 else f'exit status {code}'})")


def _pickled(value: Any) -> bytes:
    import cloudpickle

    try:
        return cloudpickle.dumps(value)
    except Exception as error:
        raise ConfigurationError(
            f"the task cannot be sent to a worker ({error}); open such things inside the function, "
            "or run it in this process with Pool(workers=0)"
        ) from error
