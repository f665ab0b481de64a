"""Where an instance has its optimum, and how it is rotated."""

from typing import Any

import numpy as np

from evojax_elm.core.struct import Struct
from evojax_elm.tasks.bbob import draws

SCHWEFEL_OPTIMUM = 4.2096874637
_SEED_OF = {4: 3, 18: 17}  # These share their instances with the function before them.
_SECOND_STREAM = 1_000_000
_PEAKS = {21: 101, 22: 21}


class Peaks(Struct):
    heights: Any  # [peaks]
    centres: Any  # [peaks, dims], rotated, and measured from the highest
    sharpness: Any  # [peaks, dims]


class Instance(Struct):
    """`r` and `q` are the suite's rotations R and Q."""

    optimum: Any
    r: Any
    q: Any
    peaks: Peaks | None = None


def seed_of(function: int, instance: int) -> int:
    return _SEED_OF.get(function, function) + 10_000 * instance


def rosenbrock_scale(dims: int) -> float:
    return max(1.0, dims**0.5 / 8)


def instance_of(function: int, dims: int, instance: int) -> Instance:
    seed = seed_of(function, instance)
    x = draws.optimum(seed + _SECOND_STREAM * (function == 12), dims)
    rotated = function not in (1, 2, 3, 4, 5, 8, 20)
    r: Any
    q: Any
    r, q = (draws.rotation(s, dims) if rotated else None for s in (seed + _SECOND_STREAM, seed))
    peaks = None
    if function == 4:
        x[::2] = np.abs(x[::2])
    elif function == 5:
        x = 5 * np.sign(x)
    elif function == 8:
        x *= 0.75
    elif function in (9, 19):
        x = np.full(dims, 0.5 / rosenbrock_scale(dims)) @ q
    elif function == 20:
        x = np.where(draws.uniform(seed, dims) < 0.5, -0.5, 0.5) * SCHWEFEL_OPTIMUM
    elif function == 24:
        x = np.where(draws.normal(seed, dims) < 0, -1.25, 1.25)
    elif function in _PEAKS:
        x, peaks = _gallagher(seed, dims, _PEAKS[function], q)
    return Instance(optimum=x, r=r, q=q, peaks=peaks)


def _gallagher(seed: int, dims: int, count: int, rotation: Any) -> tuple[np.ndarray, Peaks]:
    many = count > _PEAKS[22]
    order = np.argsort(draws.uniform(seed, count - 1))
    conditions = np.append(1000**0.5 if many else 1000, 1000 ** (order / (count - 2)))
    axes = np.array([np.argsort(draws.uniform(seed + 1000 * i, dims)) for i in range(count)])
    centres = (10 if many else 9.8) * (draws.uniform(seed, count * dims).reshape(count, dims) - 0.5)
    centres[0] *= 0.8
    return centres[0], Peaks(
        heights=np.append(10, np.linspace(1.1, 9.1, count - 1)),
        centres=(centres - centres[0]) @ rotation.T,
        sharpness=conditions[:, None] ** (axes / (dims - 1) - 0.5),
    )
