"""What a person likes, learnt from which of the shown candidates they picked."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.core.struct import Struct

_NEWTON_STEPS = 12
_SLOPE, _OWN_CURVATURE, _COMMON_CURVATURE, _REWARD = 15.0, 3.0, 15.0, 1.0  # Prior deviations.
_PULL = 20.0  # Towards the last pick, which keeps the critic from running far ahead of its data.


class Critic(Struct):
    """Utility is `reward` × the task's fitness, plus a quadratic in the descriptor.

    A descriptor counts from the middle of its range, in shares of that range.
    """

    reward: Any
    slopes: Any
    curvatures: Any

    @classmethod
    def neutral(cls, dims: int) -> Critic:
        return cls(reward=jnp.ones(()), slopes=jnp.zeros(dims), curvatures=jnp.zeros(dims))

    def __call__(self, fitness: Any, positions: Any) -> Array:
        """In the units of the task's fitness, as long as the picks agree with that."""
        return self.reward * fitness + positions @ self.slopes + positions**2 @ self.curvatures


def fitted(rounds: Sequence[tuple[np.ndarray, np.ndarray, Sequence[int]]]) -> Critic:
    """The likeliest critic, if each pick is a draw from a softmax of the shown utilities.

    A round is the shown candidates' fitness and positions, and the indices that were picked. With
    no evidence, utility is the fitness in units of its spread, less a pull to the last pick.
    """
    fitness, positions = (np.concatenate([each[part] for each in rounds]) for part in (0, 1))
    scale, dims = fitness.std() or 1.0, positions.shape[1]
    centre = rounds[-1][1][list(rounds[-1][2])].mean(0)
    positions = positions - centre
    squares = positions**2
    features = np.column_stack([fitness / scale, positions, squares, squares.sum(1)])
    prior = np.r_[_REWARD, [_SLOPE] * dims, [_OWN_CURVATURE] * dims, _COMMON_CURVATURE]
    start = np.r_[1.0, np.zeros(2 * dims), -_PULL]

    # One comparison for each pick: with those of its round that were not picked.
    rows, first = [], 0
    for shown, _, picked in rounds:
        others = [first + at for at in range(len(shown)) if at not in picked]
        rows += [[first + at, *others] for at in picked]
        first += len(shown)
    width = max(map(len, rows))
    is_present = np.arange(width) < np.array([len(row) for row in rows])[:, None]
    gaps = np.stack([features[np.resize(row, width)] - features[row[0]] for row in rows]) * prior
    base = gaps @ (start / prior)

    def cost(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = np.where(is_present, base + gaps @ weights, -np.inf)
        total = np.logaddexp.reduce(logits, 1, keepdims=True)
        return total.sum() + weights @ weights / 2, np.exp(logits - total)

    weights = np.zeros(len(prior))
    for _ in range(_NEWTON_STEPS):
        now, chances = cost(weights)
        means = np.einsum("rk,rkf->rf", chances, gaps)
        spread = (np.sqrt(chances)[..., None] * (gaps - means[:, None])).reshape(-1, len(prior))
        step = np.linalg.solve(spread.T @ spread + np.eye(len(prior)), means.sum(0) + weights)
        weights = min((weights - size * step for size in (1, 0.3, 0.1)), key=lambda x: cost(x)[0])
        if abs(now - cost(weights)[0]) < 1e-6:
            break
    reward, slopes, own, common = np.split(start + prior * weights, [1, 1 + dims, -1])
    curvatures = scale * (own + common)
    return Critic(
        reward=reward[0], slopes=scale * slopes - 2 * curvatures * centre, curvatures=curvatures
    )
