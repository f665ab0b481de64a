"""The Sodarace task."""

from typing import Annotated

import jax.numpy as jnp
import pydantic
from jax import Array

from evojax_elm.core.evaluation import Evaluation
from evojax_elm.core.settings import Finite, Size
from evojax_elm.core.struct import static
from evojax_elm.core.task import Task
from evojax_elm.sodarace import Hills, Walker, WalkerSpec, simulate

_Limit = Annotated[Finite, pydantic.Field(ge=10, le=10_000)]


class Sodarace(Task):
    """Walk as far as possible, to either side, from standing on the ground.

    Fitness is the distance that the centre of mass travels, but at most twice that of the joint
    that travels least. So a walker that topples over its foot, or leaves a part behind, earns
    nothing by it. The descriptor is (height, width, mass) at the start.

    Attributes:
        eval_ms: As in OpenELM, each whole 350 ms is 21 steps.
        terrain: `ex.sodarace.Hills()`, or None for flat ground.
    """

    eval_ms: Annotated[Size, pydantic.Field(ge=350)] = static(30_000)
    max_height: _Limit = 100.0
    max_width: _Limit = 150.0
    max_mass: _Limit = 800.0
    terrain: Hills | None = None

    @property
    def steps(self) -> int:
        return 21 * (self.eval_ms // 350)

    @property
    def spec(self) -> WalkerSpec:
        return WalkerSpec(
            max_height=self.max_height,
            max_width=self.max_width,
            max_mass=self.max_mass,
            descriptor_bounds=(0, (self.max_height, self.max_width, self.max_mass)),
            qd_offset=0.0,
        )

    def evaluate(self, key: Array, phenotype: Walker) -> Evaluation:
        motion = simulate(phenotype, steps=self.steps, terrain=self.terrain)
        onwards = jnp.sign(motion.displacement) * (motion.end - motion.start)[:, 0]
        laggard = jnp.where(phenotype.joint_mask, onwards, jnp.inf).min()
        return Evaluation(
            fitness=jnp.clip(2 * laggard, 0, jnp.abs(motion.displacement)),
            descriptor=jnp.stack([phenotype.height, phenotype.width, phenotype.mass]),
            steps=self.steps,
        )
