"""Box2D's world for OpenELM's walkers, as array operations.

Links are soft constraints on velocity, solved with the ground's contacts by warm-started Jacobi
sweeps. They are held in [joints, joints] tables: arithmetic on absent links costs far less than
gathering and scattering the real ones. All arrays here may have any trailing axes of walkers.
"""

import functools
import math
import operator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.lanes import lanes_last
from evojax_elm.core.settings import Count, checked
from evojax_elm.core.struct import Struct
from evojax_elm.core.trees import materialise
from evojax_elm.sodarace.terrain import Hills
from evojax_elm.sodarace.walker import Walker

DT, RADIUS = 1 / 60, 1.948
_GRAVITY, _DRAG, _BEAT = 25.0, 1.1, 3.0
_FRICTION, _RESTITUTION, _BOUNCING_SPEED = math.sqrt(0.2), 0.1, 1.0
_SLOP = 0.005  # Joints rest this deep, so that they stay in contact.
_SWEEPS, _RELAXATION = 3, 0.9

# A link of 3 Hz and damping ratio 0.3 between two unit masses, as Box2D discretises it.
_OMEGA = 2 * math.pi * 3
_STIFFNESS, _DAMPING = _OMEGA**2 / 2, 0.3 * _OMEGA
_SOFTNESS = 1 / (DT * (_DAMPING + DT * _STIFFNESS))
_RECOVERY = DT * _STIFFNESS * _SOFTNESS


class Motion(Struct):
    """What `simulate` gives. Positions are [joints, 2], in world units; the ground is at −1.948.

    Attributes:
        displacement: The signed change in the x of the centre of mass.
        frames: Positions after every `record_every` steps, if asked for.
    """

    displacement: Array
    start: Array
    end: Array
    frames: Array | None


class _Links(NamedTuple):
    """Several links between two joints act as one that is that much stiffer."""

    strength: Array  # The root of their number, which scales the link's direction.
    rate: Array  # Of a sweep.
    length: Array
    cosine: Array  # The rest length is `length + cosine × cos(beat) + sine × sin(beat)`.
    sine: Array


class _World(NamedTuple):
    x: Array
    y: Array
    vx: Array
    vy: Array
    pull: Array  # The last impulses, which start the next step's sweeps.


@functools.partial(jax.jit, static_argnames=("steps", "record_every"))
def simulate(
    walker: Walker,
    *,
    steps: int = 1785,
    drop_height: Array | float = 0.0,
    terrain: Hills | None = None,
    record_every: int = 0,
) -> Motion:
    """Run `steps` steps of 1/60 s, from rest with the lowest joint `drop_height` above ground."""
    if not isinstance(walker, Walker):
        raise ConfigurationError("simulate takes a Walker; make one with Walker.from_dict")
    steps, terrain = checked("steps", Count, steps), checked("terrain", Hills | None, terrain)
    record_every = checked("record_every", Count, record_every)
    x, y = walker.positions.T
    level = 0 if terrain is None else terrain(x)[0]
    y += drop_height - jnp.where(walker.joint_mask, y - level, jnp.inf).min()

    count = walker.between_joints(1.0)
    reach, angle = 0.15 * (walker.amplitude + 1), 2 * math.pi * walker.phase
    # At crowded joints the usual rate could overshoot without end. Gershgorin's bound rules it out.
    crowding = count * (count.sum(0) + count.sum(0)[:, None]) + _SOFTNESS
    links = _Links(
        jnp.sqrt(count),
        1 / jnp.maximum((2 * count + _SOFTNESS) / _RELAXATION, 0.55 * crowding),
        jnp.hypot(x - x[:, None], y - y[:, None]),
        walker.between_joints(reach * jnp.cos(angle)) / jnp.maximum(count, 1),
        walker.between_joints(-reach * jnp.sin(angle)) / jnp.maximum(count, 1),
    )
    run = functools.partial(_run, steps, record_every)
    end, frames = lanes_last(run, run)(links, x, y, terrain)
    start = jnp.stack([x, y], 1)
    displacement = jnp.where(walker.joint_mask, end[:, 0] - x, 0).sum() / walker.joint_mask.sum()
    return Motion(displacement=displacement, start=start, end=end, frames=frames)


def _run(
    steps: int, record_every: int, links: _Links, x: Array, y: Array, terrain: Hills | None
) -> tuple[Array, Array | None]:
    lanes = jnp.broadcast_shapes(y.shape[1:], *map(jnp.shape, jax.tree.leaves(terrain)))
    x, y = (jnp.broadcast_to(axis, (len(axis), *lanes)) for axis in (x, y))
    rest = jnp.zeros_like(x)
    world = _World(x, y, rest, rest, jnp.zeros((len(x), *x.shape)))

    def advance(world: _World, first: Any, count: int) -> _World:
        return jax.lax.fori_loop(
            0, count, lambda i, world: _step(links, terrain, first + i, world), world
        )

    def record(world: _World, first: Array) -> tuple[_World, Array]:
        world = advance(world, first, record_every)
        return world, jnp.stack(world[:2], 1)

    frames, done = None, 0
    if record_every:
        done = steps - steps % record_every
        world, frames = jax.lax.scan(record, world, jnp.arange(0, done, record_every))
    return jnp.stack(advance(world, done, steps - done)[:2], 1), frames


def _step(links: _Links, terrain: Hills | None, number: Array, world: _World) -> _World:
    x, y, vx, vy, pull = world
    vx, vy = (1 - _DRAG * DT) * vx, (1 - _DRAG * DT) * (vy - _GRAVITY * DT)

    # Entry [i, j] points from joint i to joint j, and `pull` is the impulse on j along it.
    dx, dy = x[None] - x[:, None], y[None] - y[:, None]
    squared = dx**2 + dy**2
    inverse = jnp.where(squared > _SLOP**2, jax.lax.rsqrt(squared), 0)
    cos, sin = materialise((jnp.cos(_BEAT * DT * number), jnp.sin(_BEAT * DT * number)))
    stretch = squared * inverse - (links.length + links.cosine * cos + links.sine * sin)
    scale = links.strength * inverse
    ux, uy, bias = materialise((dx * scale, dy * scale, _RECOVERY * links.strength * stretch))

    depth, nx, ny = _ground(terrain, x, y)
    touches, rebound = depth >= -_SLOP, _rebound(vx * nx + vy * ny)

    def velocity(pull: Array) -> tuple[Array, Array]:
        """With these impulses of the links, and those of the ground that then follow."""
        free = materialise((vx + _total(pull, ux), vy + _total(pull, uy)))
        return materialise(_after_contact(*free, nx, ny, touches, rebound))

    for _ in range(_SWEEPS):
        wx, wy = velocity(pull)
        parting = ux * (wx[None] - wx[:, None]) + uy * (wy[None] - wy[:, None])
        pull = materialise(pull - links.rate * (parting + bias + _SOFTNESS * pull))
    return _World(*_moved(terrain, x, y, *velocity(pull)), pull)


def _moved(
    terrain: Hills | None, x: Array, y: Array, vx: Array, vy: Array
) -> tuple[Array, Array, Array, Array]:
    """Positions and velocities a step later. A joint that lands bounces within the step."""
    x, y = x + DT * vx, y + DT * vy
    depth, nx, ny = _ground(terrain, x, y)
    speed = vx * nx + vy * ny
    hits = (depth > 2 * _SLOP) & (speed < 0)
    wx, wy = _after_contact(vx, vy, nx, ny, hits, _rebound(speed))
    remaining = jnp.where(hits, jnp.minimum((2 * _SLOP - depth) / speed, DT), 0)
    lift = jnp.where(hits, depth + remaining * speed - _SLOP / 2, 0.2 * jnp.maximum(depth, 0))
    return x + remaining * (wx - vx) + lift * nx, y + remaining * (wy - vy) + lift * ny, wx, wy


def _after_contact(
    vx: Array, vy: Array, nx: Any, ny: Any, touches: Array, rebound: Array
) -> tuple[Array, Array]:
    support = jnp.where(touches, jnp.maximum(rebound - (vx * nx + vy * ny), 0), 0)
    grip = jnp.clip(vy * nx - vx * ny, -_FRICTION * support, _FRICTION * support)
    return vx + support * nx + grip * ny, vy + support * ny - grip * nx


def _rebound(speed: Array) -> Array:
    return jnp.where(speed < -_BOUNCING_SPEED, -_RESTITUTION * speed, 0)


def _ground(terrain: Hills | None, x: Array, y: Array) -> tuple[Any, Any, Any]:
    """How far a joint lies below its resting level, and the ground's normal."""
    if terrain is None:
        return -y, 0.0, 1.0
    level, slope = terrain(x)
    ny = jax.lax.rsqrt(1 + slope**2)
    return materialise(((level - y) * ny, -slope * ny, ny))


def _total(first: Array, second: Array) -> Array:
    """Of the products over the first axis. Unrolled, it needs no table of them."""
    return functools.reduce(operator.add, map(operator.mul, first, second, strict=True))
