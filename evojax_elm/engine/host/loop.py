"""`run` on a host task: a compiled ask, the pool, and a compiled tell."""

import logging
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.core.algorithm import Algorithm
from evojax_elm.core.errors import WorkerError
from evojax_elm.core.evaluation import Evaluation
from evojax_elm.core.host import HostTask, scan_on_host
from evojax_elm.core.random import split
from evojax_elm.core.trees import take, total_size
from evojax_elm.engine.chunk import Outcome, outcome
from evojax_elm.engine.host.pool import ProcessPool
from evojax_elm.engine.host.worker import Failure
from evojax_elm.engine.keys import Keys
from evojax_elm.engine.loop import Loop
from evojax_elm.engine.scoring import contest, entrants, phenotype_of
from evojax_elm.engine.state import Scored, State
from evojax_elm.engine.step import asked, developed, shared_task, told

_NUMBERS_AT_ONCE = 2**25

_log = logging.getLogger("evojax_elm")


class HostLoop(Loop):
    def __init__(
        self, algorithm: Algorithm, task: HostTask, *rest: Any, pool: ProcessPool | None = None
    ) -> None:
        super().__init__(algorithm, task, *rest)
        self._pool = pool or ProcessPool(task)
        self._blank: Any = None  # What stands for a failure's outcome.
        self._causes: set[str] = set()

    def close(self) -> None:
        self._pool.close()

    def _chunk(self, length: int) -> tuple[State, Outcome]:
        """One generation, whatever the length: it is slow enough to hide the loop's own work."""
        algorithm, task, key, state = self._arguments()
        status = _status(algorithm, task, self._target, state, np.int32(0), {})
        if status.reached or status.crowded:
            return state, status._replace(history=self._no_rows())
        candidates, state = _ask(algorithm, task, key, state)
        outcomes = self._work(
            lambda part: _training_jobs(algorithm, task, key, state, candidates, part),
            algorithm.population_size,
        )
        return _tell(algorithm, task, key, state, candidates, outcomes, self._target)

    def _tested_best(self) -> Scored:
        algorithm, task, key, state = self._arguments()
        field, test_key = entrants(algorithm, task, key, state)

        def score_all(keys: Array, entrant: Array) -> Array:
            outcomes = self._work(
                lambda part: _test_jobs(algorithm, task, state, field, keys[part], entrant[part]),
                len(keys),
            )
            return Evaluation(**outcomes).fitness

        return contest(task, test_key, field, state.best, score_all, scan_on_host)

    def _work(self, jobs: Callable[[np.ndarray], Any], count: int) -> dict[str, Any]:
        """The arguments of one `Evaluation` for so many jobs."""
        size = total_size(self.state.best.genome) + self.task.footprint
        at_once = self.batch_size or max(_NUMBERS_AT_ONCE // size, 1)
        answers = []
        for part in np.array_split(np.arange(count), -(-count // at_once)):
            answers += self._pool.map(jax.device_get(jobs(part)))

        failures = [answer for answer in answers if isinstance(answer, Failure)]
        if self._blank is None:
            if len(failures) == len(answers):
                raise WorkerError(
                    f"{self.task.label} failed on all of the first {len(answers)} candidates; "
                    f"the first {failures[0].cause}.\n{failures[0].details}"
                )
            sample = next(answer for answer in answers if not isinstance(answer, Failure))
            self._blank = jax.tree.map(np.zeros_like, sample) | {"fitness": np.nan}
        for failure in failures:
            if failure.cause not in self._causes:
                self._causes.add(failure.cause)
                _log.warning(
                    "%s %s. That candidate counts as invalid, as will any like it.\n%s",
                    *(self.task.label, *failure),
                )
        answers = [self._blank if isinstance(answer, Failure) else answer for answer in answers]
        return jax.tree.map(lambda *rows: np.array(rows), *answers)

    def _no_rows(self) -> dict[str, np.ndarray]:
        algorithm, task, key, state = self._arguments()
        candidates = _ask.eval_shape(algorithm, task, key, state)[0]
        outcomes = {"fitness": np.zeros(algorithm.population_size)}
        _, like = _tell.eval_shape(algorithm, task, key, state, candidates, outcomes, self._target)
        return jax.tree.map(lambda row: np.zeros(row.shape, row.dtype), like.history)


_status, _ask = jax.jit(outcome), jax.jit(asked)


@jax.jit
def _training_jobs(
    algorithm: Algorithm, task: HostTask, key: Array, state: State, candidates: Any, part: Array
) -> Any:
    keys = Keys.of(key, state.generation)
    shared = shared_task(task, keys, state)

    def job(key: Array, candidate: Any) -> Any:
        return shared.seed(key), shared.prepare(key, developed(algorithm, task, state, candidate))

    return jax.vmap(job)(*take((split(keys.own, algorithm.population_size), candidates), part))


@jax.jit
def _test_jobs(
    algorithm: Algorithm, task: HostTask, state: State, field: Scored, keys: Array, entrants: Array
) -> Any:
    def job(key: Array, entry: Scored) -> Any:
        bound = task.bind(entry.task_state)
        return bound.seed(key), bound.prepare(key, phenotype_of(algorithm, task, state, entry))

    return jax.vmap(job)(keys, take(field, entrants))


@jax.jit
def _tell(
    algorithm: Algorithm,
    task: HostTask,
    key: Array,
    state: State,
    candidates: Any,
    outcomes: dict[str, Any],
    target: Array,
) -> tuple[State, Outcome]:
    state, row = told(algorithm, task, key, state, candidates, Evaluation(**outcomes))
    return state, outcome(algorithm, task, target, state, jnp.int32(1), take(row, None))
