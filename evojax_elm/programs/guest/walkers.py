"""The `walker_creator` that OpenELM's programs call."""

import dataclasses
from typing import Any

_SCALE = 0.22

Joint = tuple[float, float]


@dataclasses.dataclass
class Walker:
    joints: list[Joint]
    muscles: list[list[Any]]

    def to_dict(self) -> dict[str, Any]:
        return {"joints": self.joints, "muscles": self.muscles}


class walker_creator:
    def __init__(self) -> None:
        self.joints: list[Joint] = []
        self.muscles: list[list[Any]] = []

    def add_joint(self, x: float, y: float) -> Joint:
        self.joints.append((_SCALE * x, -_SCALE * y))
        return self.joints[-1]

    def add_muscle(
        self, j0: Joint, j1: Joint, amplitude: float = 0.0, phase: float = 0.0
    ) -> list[Any]:
        if j0 not in self.joints or j1 not in self.joints:
            raise ValueError("add_muscle takes two joints, as add_joint returned them")
        kind = "muscle" if amplitude or phase else "distance"
        drive = {"type": kind, "amplitude": amplitude, "phase": phase}
        self.muscles.append([self.joints.index(j0), self.joints.index(j1), drive])
        return self.muscles[-1]

    def get_walker(self) -> Walker:
        return Walker(self.joints, self.muscles)
