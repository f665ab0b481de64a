"""The state of a call to `run`, and the compiled programs that move it on."""

import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.core.algorithm import Algorithm
from evojax_elm.core.attendant import Attendant, Exhausted, HostAlgorithm
from evojax_elm.core.memory import check_program
from evojax_elm.core.random import fast_key
from evojax_elm.core.task import Task
from evojax_elm.engine.budget import Budget
from evojax_elm.engine.chunk import Outcome, chunk, compiled
from evojax_elm.engine.devices import Devices
from evojax_elm.engine.keys import attendant_key
from evojax_elm.engine.result import Checkpoint, Result, Stop, expressed
from evojax_elm.engine.scoring import needs_test, tested_best
from evojax_elm.engine.state import Scored, State, grown
from evojax_elm.engine.step import SMALLER, resumed_state, starting_state
from evojax_elm.engine.store.names import library_name

# Long enough to hide the host's work, short enough for the bar and for Ctrl-C.
_CHUNK_SECONDS = 0.2

_attendant_key = jax.jit(attendant_key)

Rows = dict[str, np.ndarray]


class Loop:
    """Owns the state, which each chunk consumes and replaces."""

    exhausted: Stop | None  # The limit that keeps the attendant from going on.

    def __init__(
        self,
        algorithm: Algorithm,
        task: Task,
        key: Array,
        given: Any,
        budget: Budget,
        batch_size: int | None,
        devices: Devices,
        attendant: Attendant | None,
    ) -> None:
        self.budget, self.batch_size, self.devices = budget, batch_size, devices
        self._attendant, self.exhausted = attendant, None
        if isinstance(algorithm, HostAlgorithm):
            algorithm = algorithm.for_device()
        self._own_settings = own = jax.device_put((algorithm, task))
        saved = given if isinstance(given, Checkpoint) else None
        given = saved.state if saved else given
        given = given.replace(host_state=None) if isinstance(given, State) else given
        state = (resumed_state if saved else starting_state)(own[0], own[1], key, given)
        self._waits = bool(attendant and algorithm.waits(state.algorithm_state))
        self.algorithm, self.task = devices.put(own)
        self.key, self.state = devices.put((fast_key(key), state))
        self._target = np.asarray(budget.target, jnp.result_type(float))
        self.generations = saved.generations if saved else 0
        self.reached = bool(self.generations and state.best.score >= self._target)
        self.length = 1  # Of the next chunk.
        self._best_is_current = saved.best_is_current if saved else True
        self._chunks: list[Rows] = [saved.history] if saved and saved.history else []

    def advance(self, most: int, meanwhile: Callable[[], None]) -> Rows | None:
        """Run one chunk, and return its rows of the history if it has any.

        `meanwhile` is called while the device works.
        """
        if self._waits:
            meanwhile()
            if not self._attended():
                return None
        length = int(min(self.length, most, self.budget.generations - self.generations))
        began = time.perf_counter()
        self.state, outcome = self._chunk(length)
        meanwhile()
        done, history, reached, crowded, waits, test_due = jax.device_get(outcome)
        self.reached, self._waits = bool(reached), bool(waits)
        rows = {name: np.array(values[:done]) for name, values in history.items()}
        self._chunks.append(rows)
        if not done:
            if crowded and not self.reached:
                self._grow()
            return None

        self.generations += int(done)
        self._best_is_current = bool(test_due) or not needs_test(self.task)
        if test_due:
            self.state = self.state.replace(best=self._tested_best())
            fitness, valid = jax.device_get((self.state.best.fitness, self.state.best.valid))
            rows["score"][-1] = fitness if valid else -np.inf
            self.reached = rows["score"][-1] >= self._target

        pace = int(done) / (time.perf_counter() - began)
        seconds = min(_CHUNK_SECONDS, self.budget.seconds - self.budget.elapsed)
        # Generations can get slower by orders of magnitude as episodes lengthen, so ramp up.
        self.length = max(int(min(pace * seconds, 8 * length)), 1)
        return rows

    def history(self) -> Rows:
        if len(self._chunks) > 1:
            # A directory from an earlier version may lack a column.
            first, count = self._chunks[0], len(self._chunks[0]["score"])
            blank = {
                name: np.zeros((count, *x.shape[1:]), x.dtype)
                for name, x in self._chunks[1].items()
            }
            chunks = blank | first, *self._chunks[1:]
            self._chunks = [jax.tree.map(lambda *rows: np.concatenate(rows), *chunks)]
        return self._chunks[0] if self._chunks else {}

    def local_state(self) -> State:
        return self.devices.local(self.state)

    def with_host_state(self, state: State) -> State:
        if self._attendant is None:
            return state
        return state.replace(host_state=self._attendant.host_state(state.algorithm_state))

    def keepsakes(self, last: Checkpoint) -> dict[str, Any]:
        keepers = filter(None, (self.algorithm, self._attendant))
        found = (keeper.keepsakes(last.state.algorithm_state) for keeper in keepers)
        return {name: content for each in found for name, content in each.items()}

    def checkpoint(self, stop: Stop, closing_test: bool = True) -> Checkpoint:
        """It shares the state's arrays, so it lasts only until the next chunk."""
        # The state does not keep a closing test, so a pause cannot change how a run goes on.
        is_due = closing_test and not self._best_is_current
        best = self.devices.local(self._tested_best() if is_due else self.state.best)
        algorithm, task = self._own_settings
        adapter = next(kind for kind in type(task).__mro__ if "adapt" in vars(kind))
        return Checkpoint(
            state=self.with_host_state(self.local_state()),
            best=best,
            history=self.history(),
            spec=task.spec,
            adapter=library_name(adapter) or "",
            generations=self.generations,
            evaluations=self.generations * algorithm.population_size,
            seconds=self.budget.elapsed,
            best_is_current=self._best_is_current,
            stop=stop,
        )

    def result(self, last: Checkpoint) -> Result:
        state = last.state.replace(host_state=None)
        return last.result(expressed(*self._own_settings, state, last.best))

    def close(self) -> None:
        """Release whatever the loop holds."""

    def _grow(self) -> None:
        self.state = self.devices.put(grown(self._own_settings[0], self.local_state()))

    def _attended(self) -> bool:
        assert self._attendant is not None
        state = self.local_state()
        key = _attendant_key(self.devices.local(self.key), state.generation)
        try:
            own = self._attendant.attend(key, int(state.generation), state.algorithm_state)
        except Exhausted as error:
            self.exhausted = error.limit
            return False
        if own is not None:
            self.state = self.devices.put(state.replace(algorithm_state=own))
        return own is not None

    def _chunk(self, length: int) -> tuple[State, Outcome]:
        program = compiled(chunk, self.devices.mesh, self.batch_size)
        arguments = *self._arguments(), self._target, np.int32(length)
        check_program(program, arguments, SMALLER)
        return program(*arguments)

    def _tested_best(self) -> Scored:
        return compiled(tested_best, self.devices.mesh, self.batch_size)(*self._arguments())

    def _arguments(self) -> tuple[Algorithm, Task, Array, State]:
        return self.algorithm, self.task, self.key, self.state
