"""The three members of the family."""

from typing import ClassVar

import jax.numpy as jnp

from evojax_elm.core.memory import check_fits
from evojax_elm.core.spec import Spec
from evojax_elm.es.cma.shapes import Diagonal, Full, LimitedMemory, Shape
from evojax_elm.es.cma.strategy import AdaptingStrategy

_MATRICES_ALIVE = 4  # The factor, its update, its successor, and the caller's copy.


class CMAES(AdaptingStrategy):
    """Active CMA-ES. It learns any rotation, for n² numbers of memory and of work a sample."""

    kind: ClassVar[type[Shape]] = Full

    def check_spec(self, spec: Spec, task: str = "the task") -> None:
        super().check_spec(spec, task)
        dims = self.dims(spec)
        needed = _MATRICES_ALIVE * dims**2 * jnp.result_type(float).itemsize
        check_fits(f"CMAES on {dims:,} parameters", needed, "use SepCMAES or LMMAES")


class SepCMAES(AdaptingStrategy):
    """CMA-ES with a diagonal covariance: linear cost, for coordinates that differ in scale."""

    kind: ClassVar[type[Shape]] = Diagonal


class LMMAES(AdaptingStrategy):
    """Limited-memory matrix adaptation: n log n cost, for a few long directions among many."""

    kind: ClassVar[type[Shape]] = LimitedMemory
