"""What sampling returns."""

from collections.abc import Sequence
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.memory import check_fits
from evojax_elm.core.struct import Struct, static
from evojax_elm.core.trees import total_bytes
from evojax_elm.diffusion import steps


class Draws(Struct):
    """n samples along a leading axis.

    Attributes:
        sample: Decoded.
        latent: The final states.
        rewards: Before `reward_scale`. One that was not finite is 0, and invalid.
    """

    sample: Any
    latent: Any
    rewards: Array
    valids: Array

    def __len__(self) -> int:
        return len(self.rewards)


class Record(Struct):
    """Each step is x′ = x + drift·dt + diffusion·√dt·noise, whatever the integrator did."""

    trajectory: Any
    drifts: Any
    diffusions: Any
    noises: Any


class Sample(Draws):
    """Draws with their costs. Whatever follows the K steps has time first: [K, n, ...].

    `trajectory` (K + 1), `drifts`, `diffusions` and `noises` need `record=True`.
    """

    conditioning: dict[str, Any]
    terminal_costs: Array  # −λr
    num_steps: int = static()
    _running_costs: Array | None  # None without a policy, since they would all be 0.
    _record: Record | None

    @property
    def timesteps(self) -> Array:
        return steps.timesteps(self.num_steps)

    @property
    def running_costs(self) -> Array:
        """½‖u‖² at the start of each step."""
        if self._running_costs is not None:
            return self._running_costs
        *sweep, n = self.rewards.shape
        return jnp.zeros((*sweep, self.num_steps, n))

    @property
    def cost_functionals(self) -> Array:
        """[K + 1, n]: the cost from each step on, Σ ½‖u‖²dt − λr."""
        running = self.running_costs * steps.duration(self.num_steps)
        parts = jnp.concatenate([running, self.terminal_costs[..., None, :]], -2)
        return jax.lax.cumsum(parts, parts.ndim - 2, reverse=True)

    @property
    def costs(self) -> Array:
        """[n]: the cost of each whole path."""
        if self._running_costs is None:
            return self.terminal_costs
        return self._running_costs.sum(-2) * steps.duration(self.num_steps) + self.terminal_costs

    @property
    def trajectory(self) -> Any:
        return self._recorded().trajectory

    @property
    def drifts(self) -> Any:
        return self._recorded().drifts

    @property
    def diffusions(self) -> Any:
        return self._recorded().diffusions

    @property
    def noises(self) -> Any:
        return self._recorded().noises

    def __getitem__(self, index: Any) -> Self:
        """Some of the samples, by number, slice or mask. The result is always a batch."""
        rows = np.atleast_1d(np.arange(len(self))[index])
        return _combined(lambda axis, leaf: leaf.take(rows, axis), [self])

    @staticmethod
    def concat(samples: Sequence[Sample]) -> Sample:
        """All of them as one, in NumPy arrays."""
        return _combined(lambda axis, *leaves: np.concatenate(leaves, axis), samples)

    def stored(self, whole: Self | None, first: int, n: int) -> Self:
        """Write these samples into a batch of `n` in NumPy arrays, which is made if it is None."""

        def empty(axis: int, leaf: Any) -> np.ndarray:
            return np.empty((*leaf.shape[:axis], n, *leaf.shape[axis + 1 :]), leaf.dtype)

        def write(axis: int, target: np.ndarray, leaf: Any) -> np.ndarray:
            target[(slice(None),) * axis + (slice(first, first + len(self)),)] = leaf
            return target

        if whole is None:
            needed = total_bytes(self) // len(self) * n
            check_fits(f"a batch of {n:,} samples", needed, "ask for fewer at a time", on_host=True)
        return _combined(write, [_combined(empty, [self]) if whole is None else whole, self])

    def _recorded(self) -> Record:
        if self._record is None:
            raise ConfigurationError("this sample's paths were not kept; sample with record=True")
        return self._record


def _combined(function: Any, samples: Sequence[Any]) -> Any:
    """`function(axis of the samples, *leaves)` for each leaf."""

    def one(path: Any, *leaves: Any) -> Any:
        return function(int(path[0].name in ("_running_costs", "_record")), *leaves)

    return jax.tree.map_with_path(one, *samples)
