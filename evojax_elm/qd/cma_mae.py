"""CMA-MAE."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from evojax_elm.core.evaluation import Evaluation, storable
from evojax_elm.core.settings import Finite, Probability
from evojax_elm.core.struct import Struct
from evojax_elm.qd.archive import Placement
from evojax_elm.qd.emitters import CMAEmitters, EmitterState

_SPREADS_BELOW = 10


class Thresholds(Struct):
    floor: Array
    heights: Array  # [cells], above the floor
    tallies: Array  # [cells, 2]; room for a batch's counts and sums, which is zero in between


class CMAMAE(CMAEmitters):
    """Ranks by fitness above a threshold that rises in each cell (Fontaine and Nikolaidis, 2023).

    So an emitter optimises where it is until that stops paying, and then moves on.
    `state.archive` holds the best individual that each cell ever had.

    Attributes:
        archive_rate: How far a threshold moves towards each fitness above it. With 0 this is
            CMA-ES, and with 1 nearly CMA-ME.
        floor: Where thresholds start. By default the task's QD offset; if it states none, 0, or
            well below the first generation if some of that is negative.
    """

    archive_rate: Probability = 0.01
    floor: Finite | None = None

    def first_own(self, state: EmitterState) -> Any:
        count = len(state.archive.fitness)
        floor = state.archive.offset if self.floor is None else jnp.asarray(self.floor, float)
        return Thresholds(floor=floor, heights=jnp.zeros(count), tallies=jnp.zeros((count, 2)))

    def judge(
        self, state: EmitterState, evaluation: Evaluation, placed: Placement
    ) -> tuple[EmitterState, Array]:
        old, cell = state.own, placed.cell
        floor = old.floor
        if self.floor is None and state.spec.qd_offset is None:
            worst = jnp.where(evaluation.valid, evaluation.fitness, jnp.inf).min()
            far_below = storable(worst - _SPREADS_BELOW * (evaluation.fitness.max() - worst))
            floor = jnp.where((state.archive.size == 0) & (worst < 0), far_below, floor)
        height = old.heights[cell]
        gain = evaluation.fitness - floor - height

        # Several in one cell move its threshold as far as that many at their mean would in turn.
        above = jnp.where(gain > 0, cell, len(old.heights))
        tallies = old.tallies.at[above].add(jnp.stack([jnp.ones_like(gain), gain], 1), mode="drop")
        count, total = tallies[cell].T
        raised = height + (1 - (1 - self.archive_rate) ** count) * total / jnp.maximum(count, 1)
        thresholds = Thresholds(
            floor=floor,
            heights=old.heights.at[above].set(raised, mode="drop"),
            tallies=tallies.at[jnp.where(count > 0, cell, len(tallies))].set(0, mode="drop"),
        )
        return state.replace(own=thresholds), gain
