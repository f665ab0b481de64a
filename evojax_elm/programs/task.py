"""Programs that the user's own evaluator scores."""

from collections.abc import Callable
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.core.encoding import Encoding
from evojax_elm.core.evaluation import Evaluation
from evojax_elm.core.settings import Finite
from evojax_elm.core.spec import Spec
from evojax_elm.core.struct import Struct
from evojax_elm.core.task import Task


class ProgramSpec(Spec):
    """The task takes a program, and an evaluator on the host scores it."""

    takes: ClassVar[str] = "a program"
    remedy: ClassVar[str] = "ELM"


class Verdict(Struct):
    """All that the device sees of such a program."""

    fitness: Array
    descriptor: Array


class Verdicts(Encoding):
    accepts: ClassVar[type[Spec]] = ProgramSpec

    def sample(self, key: Array, spec: Spec) -> Verdict:
        return Verdict(
            fitness=jnp.zeros(()), descriptor=jnp.zeros(np.size(spec.descriptor_bounds[0]))
        )

    def develop(self, genome: Verdict, spec: Spec) -> Verdict:
        return genome


class ProgramTask(Task):
    """Fitness is what `evaluator(program)` says.

    The evaluator runs here, and `program.name(...)` calls the program's function in the sandbox.
    So a program sees neither the evaluator nor its answers, and cannot write its own score.

    Attributes:
        evaluator: Returns the fitness, or a dict of `fitness` and, if wanted, `descriptor` and a
            text of `feedback` for the model. Several run at once, in threads.
        descriptor_bounds: `(low, high)`. Without them, programs are sorted by their length.
    """

    evaluator: Callable[..., Any]
    descriptor_bounds: Any = None
    qd_offset: Finite | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(descriptor_bounds=self.spec.descriptor_bounds)

    @property
    def spec(self) -> ProgramSpec:
        return ProgramSpec(descriptor_bounds=self.descriptor_bounds, qd_offset=self.qd_offset)

    @property
    def label(self) -> str:
        return getattr(getattr(self.evaluator, "func", None), "__name__", "the evaluator")

    def evaluate(self, key: Array, phenotype: Verdict) -> Evaluation:
        descriptor = None if self.descriptor_bounds is None else phenotype.descriptor
        return Evaluation(fitness=phenotype.fitness, descriptor=descriptor)
