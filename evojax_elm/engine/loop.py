"""The state of a call to `run`, and the compiled programs that move it on."""

import time
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.core.algorithm import Algorithm
from evojax_elm.core.random import fast_key
from evojax_elm.core.task import Task
from evojax_elm.engine.budget import Budget
from evojax_elm.engine.chunk import Outcome, chunk, compiled
from evojax_elm.engine.result import Result, Stop, expressed
from evojax_elm.engine.scoring import needs_test, tested_best
from evojax_elm.engine.state import Scored, State, grown
from evojax_elm.engine.step import starting_state

# Long enough to hide the host's work, short enough for the bar and for Ctrl-C.
_CHUNK_SECONDS = 0.2

Rows = dict[str, np.ndarray]


class Loop:
    """Owns the state, which each chunk consumes and replaces."""

    def __init__(
        self,
        algorithm: Algorithm,
        task: Task,
        key: Array,
        given: Any,
        budget: Budget,
        batch_size: int | None,
    ) -> None:
        self.algorithm, self.task = jax.device_put((algorithm, task))
        self.budget, self.batch_size = budget, batch_size
        self.state = starting_state(self.algorithm, self.task, key, given)
        self.key = fast_key(key)
        self.generations = 0
        self.reached = False
        self._target = np.asarray(budget.target, jnp.result_type(float))
        self._best_is_current = True
        self._chunks: list[Rows] = []
        self._length = 1

    def advance(self, most: int) -> Rows | None:
        """Run one chunk, and return its rows of the history if it has any."""
        length = int(min(self._length, most, self.budget.generations - self.generations))
        began = time.perf_counter()
        self.state, outcome = self._chunk(length)
        done, history, reached, crowded, test_due = jax.device_get(outcome)
        self.reached = bool(reached)
        rows = {name: np.array(values[:done]) for name, values in history.items()}
        self._chunks.append(rows)
        if not done:
            if crowded and not self.reached:
                self.state = grown(self.algorithm, self.state)
            return None

        self.generations += int(done)
        self._best_is_current = test_due or not needs_test(self.task)
        if test_due:
            self.state = self.state.replace(best=self._tested_best())
            fitness, valid = jax.device_get((self.state.best.fitness, self.state.best.valid))
            rows["score"][-1] = fitness if valid else -np.inf
            self.reached = rows["score"][-1] >= self._target

        pace = int(done) / (time.perf_counter() - began)
        seconds = min(_CHUNK_SECONDS, self.budget.seconds - self.budget.elapsed)
        # Generations can get slower by orders of magnitude as episodes lengthen, so ramp up.
        self._length = max(int(min(pace * seconds, 8 * length)), 1)
        return rows

    def result(self, stop: Stop) -> Result:
        # The state does not keep a closing test, so a pause cannot change how a run goes on.
        best = self.state.best if self._best_is_current else self._tested_best()
        return Result(
            best=expressed(self.algorithm, self.task, self.state, best),
            history=jax.tree.map(lambda *rows: np.concatenate(rows), *self._chunks),
            state=self.state,
            generations=self.generations,
            evaluations=self.generations * self.algorithm.population_size,
            stop=stop,
        )

    def close(self) -> None:
        """Release whatever the loop holds."""

    def _chunk(self, length: int) -> tuple[State, Outcome]:
        return compiled(chunk, donate=("state",))(
            *self._arguments(), self._target, np.int32(length), batch_size=self.batch_size
        )

    def _tested_best(self) -> Scored:
        return compiled(tested_best)(*self._arguments(), batch_size=self.batch_size)

    def _arguments(self) -> tuple[Algorithm, Task, Array, State]:
        return self.algorithm, self.task, self.key, self.state
