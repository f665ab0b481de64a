"""The random numbers that define COCO's instances. All of this is NumPy, in float64."""

import numpy as np

_MODULUS, _MULTIPLIER = 2**31 - 1, 16807
_WARM_UP, _SHELF = 40, 32


def uniform(seed: int, count: int) -> np.ndarray:
    """Park and Miller's generator, shuffled through a small table as Bays and Durham do."""
    state, stream = max(abs(seed), 1), []
    for _ in range(_WARM_UP + count):
        state = state * _MULTIPLIER % _MODULUS
        stream.append(state)
    shelf = stream[:_WARM_UP][::-1][:_SHELF]
    last, draws = shelf[0], []
    for fresh in stream[_WARM_UP:]:
        place = last // (2**26 + 1)
        last, shelf[place] = shelf[place], fresh
        draws.append(last)
    return np.array(draws) / _MODULUS


def normal(seed: int, count: int) -> np.ndarray:
    radius, turn = uniform(seed, 2 * count).reshape(2, count)
    return np.sqrt(-2 * np.log(radius)) * np.cos(2 * np.pi * turn)


def rotation(seed: int, dims: int) -> np.ndarray:
    """Gram–Schmidt on the columns of a normal matrix."""
    q, r = np.linalg.qr(normal(seed, dims * dims).reshape(dims, dims).T)
    return q * np.sign(np.diag(r))


def optimum(seed: int, dims: int) -> np.ndarray:
    x = 8 * np.floor(1e4 * uniform(seed, dims)) / 1e4 - 4
    return np.where(x == 0, -1e-5, x)


def optimal_value(seed: int) -> float:
    ratio = normal(seed, 1)[0] / normal(seed + 1, 1)[0]
    return float(np.clip(np.floor(1e4 * ratio + 0.5) / 100, -1000, 1000))
