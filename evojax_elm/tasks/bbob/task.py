"""One function of the suite as a task."""

from typing import Annotated, Any

import jax
import jax.numpy as jnp
import numpy as np
import pydantic
from jax import Array

from evojax_elm.core.evaluation import Evaluation
from evojax_elm.core.settings import checked
from evojax_elm.core.spec import VectorSpec
from evojax_elm.core.struct import static
from evojax_elm.core.task import Task
from evojax_elm.tasks.bbob import draws
from evojax_elm.tasks.bbob.functions import FUNCTIONS
from evojax_elm.tasks.bbob.instances import instance_of, seed_of

_InstanceNumber = Annotated[int, pydantic.Field(ge=1, le=100_000)]


class BBOB(Task):
    """Fitness is minus the distance of f(x) above the optimal value, so at best 0.

    Attributes:
        function: Its number, from 1 to 24.
        instance: COCO's instance number. Another instance compiles nothing.
        bounded: Whether the search keeps to [−5, 5]ⁿ, where the optimum lies.
    """

    function: Annotated[int, pydantic.Field(ge=1, le=len(FUNCTIONS))] = static(1)
    dims: Annotated[int, pydantic.Field(ge=2, le=2000)] = static(10)
    instance: Any = 1
    bounded: bool = static(True)
    _data: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.instance, jax.core.Tracer):
            number = checked("BBOB.instance", _InstanceNumber, np.asarray(self.instance).tolist())
            self._set(_data=instance_of(self.function, self.dims, number))

    @property
    def spec(self) -> VectorSpec:
        return VectorSpec(shape=(self.dims,), bounds=(-5, 5) if self.bounded else None)

    @property
    def label(self) -> str:
        return f"BBOB f{self.function} ({FUNCTIONS[self.function - 1].__name__})"

    @property
    def target(self) -> float:
        return -1e-8

    @property
    def optimum(self) -> Any:
        return self._data.optimum

    @property
    def optimal_value(self) -> float:
        """COCO's value of the function is this minus the fitness."""
        return draws.optimal_value(seed_of(self.function, int(self.instance)))

    def evaluate(self, key: Array, phenotype: Array) -> Evaluation:
        x = jnp.asarray(phenotype, float)
        return Evaluation(fitness=-FUNCTIONS[self.function - 1](self._data, x, x - self.optimum))
