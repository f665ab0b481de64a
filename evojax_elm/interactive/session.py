"""The host's half of selection by a person: whom to show, and what was picked."""

import contextlib
import dataclasses
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from evojax_elm.core.attendant import Attendant, Duty, Exhausted
from evojax_elm.core.errors import ConfigurationError, ModelError
from evojax_elm.core.spread import spread_out
from evojax_elm.core.trees import cast_like, take
from evojax_elm.interactive.breeding import Breeding, InteractiveState
from evojax_elm.interactive.critic import Critic, fitted

_CONSIDERED = 0.66  # The share of the pool, from the top, of which the most different are shown.


class Shown(NamedTuple):
    """What a chooser gets. Candidates lie along a leading axis, the last pick's first."""

    number: int  # Of picks before this one.
    phenotypes: Any
    fitness: np.ndarray  # The task's own.
    descriptors: np.ndarray  # [shown, 0] if the task has none.


Chooser = Callable[[Shown], Any]
"""Gives the index or the indices of those it likes, none to pass, or None to end the run."""


class Pick(NamedTuple):
    generation: int
    picked: tuple[int, ...]
    fitness: tuple[float, ...]
    descriptors: tuple[tuple[float, ...], ...]


@dataclasses.dataclass(frozen=True)
class PickLog:
    picks: tuple[Pick, ...] = dataclasses.field(repr=False)


class Session(Attendant):
    def __init__(
        self, breeding: Breeding, chooser: contextlib.AbstractContextManager[Chooser], duty: Duty
    ) -> None:
        super().__init__()
        self._breeding, self._duty = breeding, duty
        self._picks: list[Pick] = list(duty.host_state.picks) if duty.host_state else []
        self._made = {entry["pick"]: entry for entry in duty.journal.entries()}
        bounds = duty.task.spec.descriptor_bounds or ((), ())
        self._low, self._high = (np.atleast_1d(np.asarray(side, float)) for side in bounds)
        self._choose = self.enter_context(chooser)

    def attend(
        self, key: Array, generation: int, state: InteractiveState
    ) -> InteractiveState | None:
        if sum(each.generation >= self._duty.since for each in self._picks) >= self._duty.calls:
            raise Exhausted("calls")
        (pool, critic), number = jax.device_get((state.pool, state.critic)), len(self._picks)
        if not pool.is_valid.any():
            raise ConfigurationError(
                f"{self._duty.task.label} gave no candidate a finite fitness, so there is nothing "
                "to show; check the task"
            )
        places = self._to_show(pool, critic)
        fitness = pool.fitness[places]
        descriptors = self._low + (self._high - self._low) * (pool.positions[places] + 0.5)
        entry = {"pick": number, "generation": generation, "fitness": fitness.tolist()}
        entry["descriptors"] = descriptors.tolist()
        # A pick from before a kill holds only for the very same candidates.
        if (known := self._made.get(number, {})) != known | entry:
            phenotypes = _phenotypes(self._breeding, state, places)
            answer = self._answer(Shown(number, phenotypes, fitness, descriptors))
            if answer is None:
                if self._duty.stopping():
                    return None
                raise Exhausted("chooser")
            self._duty.journal.add(known := entry | {"picked": answer})
        picked = tuple(known["picked"])
        rows = tuple(map(tuple, descriptors.tolist()))
        self._picks.append(Pick(generation, picked, tuple(fitness.tolist()), rows))
        is_picked = np.isin(np.arange(len(pool.fitness)), places[list(picked)])
        return state.replace(
            pool=state.pool.replace(is_picked=is_picked if picked else pool.is_picked),
            critic=cast_like(self._critic() or critic, critic),
            is_fresh=np.asarray(True),
            generations_left=np.int32(1 + self._breeding.generations_between),
        )

    def host_state(self, state: InteractiveState) -> PickLog:
        return PickLog(tuple(self._picks))

    def _answer(self, shown: Shown) -> list[int] | None:
        try:
            answer = self._choose(shown)
            picked = None if answer is None else sorted(set(map(operator.index, np.ravel(answer))))
        except Exception as error:  # A person's earlier picks must not be lost with it.
            raise ModelError(f"the chooser failed ({type(error).__name__}: {error})") from error
        if picked and not 0 <= picked[0] <= picked[-1] < len(shown.fitness):
            raise ModelError(f"the chooser gave {picked}; give indices below {len(shown.fitness)}")
        return picked

    def _critic(self) -> Critic | None:
        rounds = [
            (
                np.array(x.fitness),
                (x.descriptors - self._low) / (self._high - self._low) - 0.5,
                x.picked,
            )
            for x in self._picks
            if x.picked
        ]
        return fitted(rounds) if rounds and self._breeding.generations_between else None

    def _to_show(self, pool: Any, critic: Critic) -> np.ndarray:
        """The last pick, the critic's favourite, and then those that differ most from all these."""
        count, utility = self._breeding.shown, np.asarray(critic(pool.fitness, pool.positions))
        valid = np.flatnonzero(pool.is_valid)
        order = valid[np.lexsort((-utility[valid], ~pool.is_picked[valid]))]
        chosen = list(range(min(pool.is_picked.sum(), count // 3)))
        if not self._breeding.generations_between:  # With no critic, the children as they come.
            return np.resize([*order[chosen], *valid[valid >= count]] or order, count)
        order = order[: max(int(_CONSIDERED * len(order)), count)]
        chosen = list(dict.fromkeys([*chosen, int(utility[order].argmax())]))
        spread = pool.fitness[order].std() or 1
        points = np.column_stack([pool.positions[order], 0.1 * pool.fitness[order] / spread])
        return order[np.resize(spread_out(points, chosen, count), count)]


@jax.jit
def _phenotypes(breeding: Breeding, state: InteractiveState, places: Array) -> Any:
    return jax.vmap(lambda genome: breeding.phenotype(state, genome))(
        take(state.pool.genomes, places)
    )
