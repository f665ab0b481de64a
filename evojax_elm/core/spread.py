"""Choosing points that differ, to show to a person."""

import numpy as np


def spread_out(points: np.ndarray, first: list[int], count: int) -> list[int]:
    """The indices `first`, and then always the point that is farthest from all those before."""
    chosen = list(first)
    while len(chosen) < min(count, len(points)):
        gaps = np.square(points[:, None] - points[chosen]).sum(2).min(1, initial=np.inf)
        gaps[chosen] = -1
        chosen.append(int(gaps.argmax()))
    return chosen
