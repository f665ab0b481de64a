"""The problems and settings that every library is given."""

import dataclasses
import math

import numpy as np

import evojax_elm as ex


@dataclasses.dataclass(frozen=True)
class Workload:
    """Iso-line MAP-Elites, or CMA-MAE, on the projected sphere or the arm.

    Attributes:
        cells: A grid's shape, or a CVT's size.
    """

    arm: bool
    population: int
    generations: int
    cells: tuple[int, int] | int = (100, 100)
    cma_mae: bool = False
    calls: int = 6
    target: None = None
    dims: int = 100

    def ours(self) -> tuple[ex.Algorithm, ex.Task]:
        size, dims = self.cells, self.dims
        task = ex.tasks.PlanarArm(joints=dims) if self.arm else ex.tasks.ProjectedSphere(dims=dims)
        cells = ex.CVT(num_cells=size) if isinstance(size, int) else ex.Grid(shape=size)
        sizes = {"cells": cells, "population_size": self.population}
        if self.cma_mae:
            return ex.CMAMAE(**sizes), task
        return ex.MAPElites(**sizes, emitter=ex.IsoLine(iso_sigma=self.iso_sigma)), task

    @property
    def iso_sigma(self) -> float:
        return 0.03 if self.arm else 0.5

    @property
    def reach(self) -> float:
        """Of each descriptor, to either side of 0."""
        return 1.0 if self.arm else 2.56 * self.dims

    @property
    def offset(self) -> float:
        return -math.pi if self.arm else 0.0

    def evaluate(self, x, xp=np):
        """A whole batch, with NumPy or `jax.numpy`."""
        if self.arm:
            headings = xp.cumsum(x, 1)
            return -x.std(1), xp.stack([xp.cos(headings).mean(1), xp.sin(headings).mean(1)], 1)
        folded = xp.where(xp.abs(x) > 5.12, 5.12 / x, x)
        return 100 - 100 * ((x - 2.048) ** 2).mean(1) / 7.168**2, folded.reshape(len(x), 2, -1).sum(
            2
        )
