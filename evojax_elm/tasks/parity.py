"""XOR and parity."""

import itertools
from typing import Annotated, Literal

import jax.numpy as jnp
import numpy as np
import pydantic
from jax import Array

from evojax_elm.core.evaluation import Evaluation
from evojax_elm.core.network import Network
from evojax_elm.core.spec import NetworkSpec
from evojax_elm.core.struct import static
from evojax_elm.core.task import Task


class Parity(Task):
    """Say whether an odd number of `bits` inputs are 1, with one output that is read against 0.5.

    Fitness is 1 − the mean squared error, plus 1 if every output is on the right side of 0.5. So it
    reaches the target, 1, exactly when the task is solved.
    """

    bits: Annotated[int, pydantic.Field(ge=1, le=16)] = static(3)

    @property
    def spec(self) -> NetworkSpec:
        return NetworkSpec(inputs=self.bits, outputs=1, squash="sigmoid")

    @property
    def target(self) -> float:
        return 1.0

    def evaluate(self, key: Array, phenotype: Network) -> Evaluation:
        patterns = np.array(list(itertools.product((0, 1), repeat=self.bits)))
        odd = patterns.sum(1) % 2 == 1
        outputs = jnp.clip(phenotype.respond(patterns)[:, 0], 0, 1)
        solved = jnp.where(odd, outputs > 0.5, outputs < 0.5).all()
        return Evaluation(fitness=1 - jnp.mean((outputs - odd) ** 2) + solved)


class XOR(Parity):
    """Parity of two bits."""

    bits: Literal[2] = static(2)
