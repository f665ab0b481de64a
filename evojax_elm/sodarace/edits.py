"""Proposals for a changed walker. Each takes draws from [0, 1), and may break the rules."""

import jax.numpy as jnp
from jax import Array

from evojax_elm.core.random import choose, normal_from
from evojax_elm.core.trees import select
from evojax_elm.sodarace.walker import MAX_AMPLITUDE, WORLD_SCALE, Walker

DRAWS = 10


def move_joint(walker: Walker, draws: Array) -> Walker:
    joint = _one_of(walker.joint_mask, draws[0])
    return walker.replace(joints=walker.joints.at[joint].add(_offset(draws[1:4], 1.0, 20.0)))


def stretch(walker: Walker, draws: Array) -> Walker:
    """All of it, along each axis."""
    centred = walker.positions / WORLD_SCALE
    return walker.replace(joints=centred * jnp.exp(0.3 * draws[2] * normal_from(draws[:2])))


def retune(walker: Walker, draws: Array) -> Walker:
    muscle, noise = _one_of(walker.muscle_mask, draws[0]), normal_from(draws[1:3])
    amplitude = (walker.amplitude[muscle] + 4 * noise[0]).clip(0, MAX_AMPLITUDE)
    return walker.replace(
        amplitude=walker.amplitude.at[muscle].set(amplitude),
        phase=walker.phase.at[muscle].set((walker.phase[muscle] + 0.2 * noise[1]) % 1),
    )


def add_muscle(walker: Walker, draws: Array) -> Walker:
    first = _one_of(walker.joint_mask, draws[0])
    strangers = walker.joint_mask & (walker.between_joints(1.0)[first] == 0)
    strangers = strangers.at[first].set(False)
    linked = _linked(walker, first, _one_of(strangers, draws[1]), draws[2:4])
    return select(strangers.any() & ~walker.muscle_mask.all(), linked, walker)


def remove_muscle(walker: Walker, draws: Array) -> Walker:
    muscle = _one_of(walker.muscle_mask, draws[0])
    return walker.replace(muscle_mask=walker.muscle_mask.at[muscle].set(False))


def add_joint(walker: Walker, draws: Array) -> Walker:
    """Beside a muscle, and linked to both its ends, which makes a stiff triangle."""
    first, second = walker.ends[_one_of(walker.muscle_mask, draws[0])]
    joint = walker.joint_mask.argmin().astype(jnp.int32)
    place = (walker.joints[first] + walker.joints[second]) / 2 + _offset(draws[1:4], 6.0, 30.0)
    grown = walker.replace(
        joints=walker.joints.at[joint].set(place), joint_mask=walker.joint_mask.at[joint].set(True)
    )
    grown = _linked(_linked(grown, first, joint, draws[4:6]), second, joint, draws[6:8])
    fits = ~walker.joint_mask.all() & ((~walker.muscle_mask).sum() >= 2)
    return select(fits & walker.muscle_mask.any(), grown, walker)


def remove_joint(walker: Walker, draws: Array) -> Walker:
    joint = _one_of(walker.joint_mask, draws[0])
    return walker.replace(
        joint_mask=walker.joint_mask.at[joint].set(False),
        muscle_mask=walker.muscle_mask & (walker.ends != joint).all(1),
    )


def _linked(walker: Walker, first: Array, second: Array, draws: Array) -> Walker:
    muscle = walker.muscle_mask.argmin()
    return walker.replace(
        ends=walker.ends.at[muscle].set(jnp.stack([first, second])),
        amplitude=walker.amplitude.at[muscle].set(MAX_AMPLITUDE * draws[0]),
        phase=walker.phase.at[muscle].set(draws[1]),
        muscle_mask=walker.muscle_mask.at[muscle].set(True),
    )


def _one_of(mask: Array, draw: Array) -> Array:
    return (jnp.cumsum(mask) > choose(draw, mask.sum())).argmax().astype(jnp.int32)


def _offset(draws: Array, finest: float, coarsest: float) -> Array:
    """Normal, with a deviation between these two world lengths."""
    return finest * (coarsest / finest) ** draws[0] * normal_from(draws[1:]) / WORLD_SCALE
