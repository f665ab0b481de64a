"""A walker in padded arrays, and in OpenELM's dict."""

import itertools
import math
from typing import Annotated, Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
import pydantic
from jax import Array

from evojax_elm.core.describe import describe, plain_numbers
from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.settings import Size, Table, checked, complaint
from evojax_elm.core.struct import Struct

MAX_JOINTS, MAX_MUSCLES = 24, 64
MAX_AMPLITUDE, MAX_LINKS_A_JOINT, MIN_SPACING = 10.0, 10, 0.003
WORLD_SCALE = np.array([150 / 2.2**2, -32], np.float32)
_FARTHEST = 1000.0  # Beyond this, float32 no longer resolves a step of the physics.


class Walker(Struct):
    """Joints are in the dict's units, where y points down. Both lists may have gaps."""

    joints: Array  # [joints, 2]
    joint_mask: Array  # bool [joints]
    ends: Array  # int32 [muscles, 2]
    amplitude: Array  # [muscles]
    phase: Array  # [muscles], in turns
    muscle_mask: Array  # bool [muscles]

    @property
    def positions(self) -> Array:
        """Of the joints in world units, with y up, from the middle of the walker's bottom edge."""
        world, mask = self.joints * WORLD_SCALE, self.joint_mask[:, None]
        low, high = jnp.where(mask, world, jnp.inf).min(0), jnp.where(mask, world, -jnp.inf).max(0)
        return jnp.where(mask, world - jnp.stack([(low[0] + high[0]) / 2, low[1]]), 0)

    @property
    def height(self) -> Array:
        return self.positions[:, 1].max()

    @property
    def width(self) -> Array:
        return jnp.ptp(self.positions[:, 0])

    @property
    def mass(self) -> Array:
        """The number of joints, plus half the length of all links."""
        ends = self.positions[self.ends]
        lengths = jnp.linalg.norm(ends[:, 0] - ends[:, 1], axis=1)
        return self.joint_mask.sum() + jnp.where(self.muscle_mask, lengths, 0).sum() / 2

    def between_joints(self, values: Array | float) -> Array:
        """A value for each muscle, summed into a symmetric [joints, joints] table."""
        count = len(self.joint_mask)
        table = (
            jnp.zeros((count, count)).at[*self.ends.T].add(jnp.where(self.muscle_mask, values, 0))
        )
        return table + table.T

    @classmethod
    def from_dict(
        cls, data: Any, *, max_joints: int = MAX_JOINTS, max_muscles: int = MAX_MUSCLES
    ) -> Walker:
        """From `{"joints": [[x, y], …], "muscles": [[i, j, {"amplitude", "phase"}], …]}`."""
        plain = _parsed(data)
        for name, count, most in (
            ("joints", len(plain.joints), max_joints),
            ("muscles", len(plain.muscles), max_muscles),
        ):
            if count > checked(f"max_{name}", Size, most):
                raise ConfigurationError(
                    f"the walker has {count} {name}, and there is room for {most}; pass "
                    f"max_{name}={count}"
                )
        _check_anatomy(plain)

        def padded(rows: list[Any], shape: tuple[int, ...], dtype: Any) -> Array:
            array = np.zeros(shape, dtype)
            array[: len(rows)] = np.reshape(rows, (-1, *shape[1:]))
            return jnp.asarray(array)

        return cls(
            joints=padded(plain.joints, (max_joints, 2), float),
            joint_mask=padded([True] * len(plain.joints), (max_joints,), bool),
            ends=padded([muscle[:2] for muscle in plain.muscles], (max_muscles, 2), np.int32),
            amplitude=padded([m[2].amplitude for m in plain.muscles], (max_muscles,), float),
            phase=padded([m[2].phase for m in plain.muscles], (max_muscles,), float),
            muscle_mask=padded([True] * len(plain.muscles), (max_muscles,), bool),
        )

    def to_dict(self) -> dict[str, Any]:
        self = jax.device_get(self)
        if self.joint_mask.ndim != 1:
            raise ConfigurationError("this is a batch of walkers; take one with jax.tree.map")
        used = self.muscle_mask
        ends = (np.cumsum(self.joint_mask) - 1)[self.ends[used]].tolist()
        drives = zip(*map(plain_numbers, (self.amplitude[used], self.phase[used])), strict=True)
        return {
            "joints": plain_numbers(self.joints[self.joint_mask]),
            "muscles": [
                [*pair, {"type": "muscle" if a or p else "distance", "amplitude": a, "phase": p}]
                for pair, (a, p) in zip(ends, drives, strict=True)
            ],
        }


@describe.register
def _(walker: Walker) -> Any:
    return walker.to_dict()


_Coordinate = Annotated[float, pydantic.Field(ge=-_FARTHEST, le=_FARTHEST)]


class _Drive(Table):
    type: Literal["muscle", "distance"] = "muscle"
    amplitude: Annotated[float, pydantic.Field(ge=0, le=MAX_AMPLITUDE)] = 0.0
    phase: _Coordinate = 0.0


class _Plain(pydantic.BaseModel, defer_build=True):
    joints: Annotated[list[tuple[_Coordinate, _Coordinate]], pydantic.Field(min_length=1)]
    muscles: list[tuple[int, int, _Drive]]


def _parsed(data: Any) -> _Plain:
    try:
        return _Plain.model_validate(data)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        where = "".join(f"[{part!r}]" for part in first["loc"])
        raise ConfigurationError(
            f"walker{where}: {complaint(first)}; a walker is {{'joints': [[x, y], ...], "
            "'muscles': [[i, j, {'amplitude': a, 'phase': p}], ...]}"
        ) from None


def _check_anatomy(plain: _Plain) -> None:
    count = len(plain.joints)
    for number, (first, second, _) in enumerate(plain.muscles):
        if first == second or not (0 <= first < count and 0 <= second < count):
            raise ConfigurationError(
                f"muscle {number} links joints {first} and {second}; give two different joints "
                f"from 0 to {count - 1}"
            )
    links = np.bincount([end for muscle in plain.muscles for end in muscle[:2]], minlength=count)
    if links.max() > MAX_LINKS_A_JOINT:
        raise ConfigurationError(
            f"joint {links.argmax()} has {links.max()} links; give it at most {MAX_LINKS_A_JOINT}"
        )
    for (first, here), (second, there) in itertools.combinations(enumerate(plain.joints), 2):
        if math.dist(here, there) < MIN_SPACING:
            raise ConfigurationError(
                f"joints {first} and {second} lie on each other; move them {MIN_SPACING} apart"
            )
