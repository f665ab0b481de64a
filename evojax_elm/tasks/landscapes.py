"""Small functions with descriptors, on which quality-diversity algorithms are compared."""

import math
from typing import Annotated

import jax.numpy as jnp
import numpy as np
import pydantic
from jax import Array

from evojax_elm.core.evaluation import Evaluation
from evojax_elm.core.settings import Size
from evojax_elm.core.spec import VectorSpec
from evojax_elm.core.struct import static
from evojax_elm.core.task import Task
from evojax_elm.core.trees import materialise
from evojax_elm.core.trigonometry import with_fast_sines

_EDGE, _OPTIMUM = 5.12, 2.048
_LONGEST_SUM_BY_PRODUCT = 256


class ProjectedSphere(Task):
    """The linear-projection sphere of Fontaine et al. (2020), scaled as in pyribs.

    Fitness is 100 at x = 2.048, and 0 at x = −5.12. Each descriptor sums one half of the genome,
    with x replaced by 5.12 / x where |x| > 5.12.
    """

    dims: Annotated[Size, pydantic.Field(ge=2)] = static(100)

    @property
    def spec(self) -> VectorSpec:
        reach = _EDGE * np.array([self.dims // 2, self.dims - self.dims // 2])
        return VectorSpec(shape=(self.dims,), descriptor_bounds=(-reach, reach), qd_offset=0.0)

    def cost(self, offset: Array) -> Array:
        return offset**2

    def evaluate(self, key: Array, phenotype: Array) -> Evaluation:
        worst = self.cost(jnp.asarray(-_EDGE - _OPTIMUM))
        folded = jnp.where(jnp.abs(phenotype) > _EDGE, _EDGE / phenotype, phenotype)
        halves = np.arange(self.dims)[:, None] // (self.dims // 2)
        return Evaluation(
            fitness=100 * (1 - self.cost(phenotype - _OPTIMUM).mean() / worst),
            descriptor=jnp.matmul(folded, halves.clip(max=1) == [0, 1], precision="highest"),
        )


class ProjectedRastrigin(ProjectedSphere):
    """As `ProjectedSphere`, with Rastrigin's ripples."""

    def cost(self, offset: Array) -> Array:
        return offset**2 + 10 * (1 - with_fast_sines(jnp.cos, 2 * math.pi * offset))


class PlanarArm(Task):
    """An arm of length 1. Fitness is minus its angles' deviation; the descriptor is its tip."""

    joints: Size = static(100)

    @property
    def spec(self) -> VectorSpec:
        return VectorSpec(
            shape=(self.joints,),
            bounds=(-math.pi, math.pi),
            descriptor_bounds=([-1, -1], [1, 1]),
            qd_offset=-math.pi,
        )

    def evaluate(self, key: Array, phenotype: Array) -> Evaluation:
        if self.joints <= _LONGEST_SUM_BY_PRODUCT:  # Then that is faster than `cumsum`.
            headings = jnp.matmul(phenotype, np.tri(self.joints).T, precision="highest")
        else:
            headings = jnp.cumsum(phenotype)
        links = with_fast_sines(lambda x: (jnp.cos(x), jnp.sin(x)), materialise(headings))
        tip = jnp.stack([axis.mean() for axis in materialise(links)])
        return Evaluation(fitness=-phenotype.std(), descriptor=tip)


class FunctionOptim(Task):
    """OpenELM's Ackley function on [−4, 4]ⁿ, at best 0. The descriptor is x itself."""

    ndim: Size = static(2)

    @property
    def spec(self) -> VectorSpec:
        bounds = np.full(self.ndim, -4), np.full(self.ndim, 4)
        return VectorSpec(
            shape=(self.ndim,), bounds=bounds, descriptor_bounds=bounds, qd_offset=-4.1
        )

    @property
    def target(self) -> float:
        return -1e-3

    def evaluate(self, key: Array, phenotype: Array) -> Evaluation:
        funnel = 5 * jnp.expm1(-0.1 * jnp.sqrt(jnp.mean(phenotype**2)))
        ripples = math.e * jnp.expm1(jnp.cos(2 * math.pi * phenotype).mean() - 1)
        return Evaluation(fitness=funnel + ripples, descriptor=phenotype)
