"""Drawing and breeding walkers."""

import math
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.core.encoding import Encoding, Metrics
from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.memory import check_fits
from evojax_elm.core.random import split, uniform
from evojax_elm.core.settings import Positive, Size
from evojax_elm.core.spec import Spec
from evojax_elm.core.struct import static
from evojax_elm.core.trees import select, take
from evojax_elm.sodarace import edits
from evojax_elm.sodarace.physics import RADIUS
from evojax_elm.sodarace.walker import (
    MAX_AMPLITUDE,
    MAX_JOINTS,
    MAX_LINKS_A_JOINT,
    MAX_MUSCLES,
    MIN_SPACING,
    WORLD_SCALE,
    Walker,
)

# With the chance of each.
_EDITS = {
    edits.retune: 0.35,
    edits.move_joint: 0.25,
    edits.stretch: 0.1,
    edits.add_joint: 0.08,
    edits.add_muscle: 0.12,
    edits.remove_joint: 0.04,
    edits.remove_muscle: 0.06,
}
_EDITS_A_CHILD, _GROWTH_EDITS = 2, 40


class WalkerSpec(Spec):
    """The task takes a `Walker` up to these sizes, in world units."""

    takes: ClassVar[str] = "a walker"
    remedy: ClassVar[str] = "MAPElites"

    max_height: Positive
    max_width: Positive
    max_mass: Positive


class Walkers(Encoding):
    """A child has two edits: a joint or a muscle is added, removed or moved, or all is stretched.

    An edit is dropped if it would break one of OpenELM's rules or the task's limits, split the
    walker, or make two joints overlap. So every child of a valid walker is valid.
    """

    accepts: ClassVar[type[Spec]] = WalkerSpec

    max_joints: Size = static(MAX_JOINTS)
    max_muscles: Size = static(MAX_MUSCLES)

    def __post_init__(self) -> None:
        super().__post_init__()
        if min(self.max_joints, self.max_muscles) < 3:
            raise ConfigurationError("Walkers start as triangles; allow 3 joints and 3 muscles")
        needed = 32 * (self.max_joints**2 + self.max_muscles)
        check_fits(
            "a walker with so much room", needed, "lower max_joints or max_muscles", on_host=True
        )

    def sample(self, key: Array, spec: WalkerSpec) -> Walker:
        """A triangle, grown by a random number of joints and muscles."""
        shape_key, growth_key = split(key)
        draws = uniform(shape_key, 10)
        room = jnp.minimum(jnp.array([spec.max_width, spec.max_height]), spec.max_mass / 3)
        size = room * (0.15 + 0.45 * draws[:2])
        corners = jnp.array([[0, 0], [1, 0], [draws[2], 1]]) * size
        links = np.arange(self.max_muscles) < 3
        triangle = Walker(
            joints=jnp.zeros((self.max_joints, 2)).at[:3].set(corners / WORLD_SCALE),
            joint_mask=jnp.arange(self.max_joints) < 3,
            ends=jnp.zeros((self.max_muscles, 2), jnp.int32).at[:3].set([[0, 1], [1, 2], [2, 0]]),
            amplitude=jnp.zeros(self.max_muscles).at[:3].set(MAX_AMPLITUDE * draws[3:6]),
            phase=jnp.zeros(self.max_muscles).at[:3].set(draws[6:9]),
            muscle_mask=jnp.asarray(links),
        )
        growth = {edits.add_joint: 0.4 * draws[9] ** 2, edits.add_muscle: 0.6 * draws[9] ** 2}
        return _edited(growth_key, triangle, growth, _GROWTH_EDITS, spec)

    def develop(self, genome: Walker, spec: WalkerSpec) -> Walker:
        return genome

    def vary(self, key: Array, parents: Walker, parent_fitness: Array, spec: WalkerSpec) -> Walker:
        return _edited(key, take(parents, 0), _EDITS, _EDITS_A_CHILD, spec)

    def footprint(self, spec: WalkerSpec) -> int:
        return 8 * self.max_joints**2  # The physics' tables.

    def metrics(self, genomes: Walker) -> Metrics:
        return {
            "joints": genomes.joint_mask.sum(-1).mean(dtype=float),
            "muscles": genomes.muscle_mask.sum(-1).mean(dtype=float),
        }


def _edited(key: Array, walker: Walker, chances: dict, count: int, spec: WalkerSpec) -> Walker:
    def edit(walker: Walker, draws: Array) -> tuple[Walker, None]:
        proposal, choice = walker, draws[0]
        for propose, chance in chances.items():
            proposal = select(
                (choice >= 0) & (choice < chance), propose(walker, draws[1:]), proposal
            )
            choice -= chance
        # A walker from elsewhere may break a rule that is only ours, and must still change.
        allowed = (_rules(proposal, spec) | ~_rules(walker, spec)).all()
        return select(allowed, proposal, walker), None

    return jax.lax.scan(edit, walker, uniform(key, count, 1 + edits.DRAWS))[0]


def _rules(walker: Walker, spec: WalkerSpec) -> Array:
    """Whether each is kept."""
    mask, links = walker.joint_mask, walker.between_joints(1.0)
    pairs = mask & mask[:, None] & ~np.eye(len(mask), dtype=bool)

    def apart(points: Array, distance: float) -> Array:
        return (~pairs | (jnp.square(points - points[:, None]).sum(2) >= distance**2)).all()

    reaches = links + np.eye(len(mask))
    for _ in range(math.ceil(math.log2(len(mask)))):
        reaches = jnp.minimum(reaches @ reaches, 1)
    return jnp.stack(
        [
            mask.sum() >= 1,
            mask.sum() >= 3,
            links.sum(0).max() <= MAX_LINKS_A_JOINT,
            apart(walker.joints, 1.01 * MIN_SPACING),
            apart(walker.positions, 2 * RADIUS),
            (~pairs | (reaches > 0)).all(),
            walker.height <= spec.max_height,
            walker.width <= spec.max_width,
            walker.mass <= spec.max_mass,
        ]
    )
