"""What all tasks with episodes share, whether their environment is in JAX or on the host."""

import abc
import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import jax.numpy as jnp
from jax import Array

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.evaluation import Evaluation
from evojax_elm.core.network import Network
from evojax_elm.core.settings import Size
from evojax_elm.core.spec import NetworkSpec, checked_bounds
from evojax_elm.core.struct import static
from evojax_elm.core.task import Task
from evojax_elm.core.trees import concatenate, take
from evojax_elm.tasks.actions import Continuous, Discrete
from evojax_elm.tasks.normalisation import Moments, Normalised


class Behaviour(NamedTuple):
    """An episode, by its flattened observations."""

    last: Array
    mean: Array  # Over those that were acted on.
    variance: Array
    steps: Array


class Episodic(Task):
    """Fitness is the summed reward, averaged over the episodes.

    Attributes:
        episodes: Episodes for each individual.
        common_episodes: Whether a generation's individuals all face the same episodes.
        normalize: Whether networks see observations standardised by all those of earlier
            generations. `best.phenotype` includes the statistics that it was scored with.
        descriptor: For quality diversity: a JAX function from an episode's `Behaviour` to a
            vector, which is averaged over the episodes.
        descriptor_bounds: Its `(low, high)`.
    """

    episodes: Size = static(1)
    common_episodes: bool = static(False)
    normalize: bool = static(False)
    descriptor: Callable[[Behaviour], Any] | None = None
    descriptor_bounds: Any = None
    _common_key: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(descriptor_bounds=checked_bounds("descriptor_bounds", self.descriptor_bounds))
        if self.descriptor and self.descriptor_bounds is None:
            raise ConfigurationError("a descriptor needs its range; pass descriptor_bounds=")

    @property
    def qd_offset(self) -> float | None:
        return None

    @property
    @abc.abstractmethod
    def actions(self) -> Discrete | Continuous:
        """The actions that the environment takes."""

    @property
    @abc.abstractmethod
    def observation_shape(self) -> tuple[int, ...]: ...

    @property
    def first_action(self) -> int:
        """What the environment calls the first of its discrete actions."""
        return 0

    @property
    def memory(self) -> bool:
        """Whether observations hide part of the state, so that a network should be recurrent."""
        return False

    @property
    def noisy(self) -> bool:
        return True

    @property
    def spec(self) -> NetworkSpec:
        shape, actions = self.observation_shape, self.actions
        return NetworkSpec(
            inputs=math.prod(shape),
            input_shape=shape if len(shape) > 1 else None,
            outputs=actions.outputs,
            squash=actions.squash,
            memory=self.memory,
            descriptor_bounds=self.descriptor_bounds,
            qd_offset=self.qd_offset,
        )

    def share(self, key: Array) -> Self:
        return self._with(_common_key=key) if self.common_episodes else self

    def episode_key(self, own_key: Array) -> Array:
        return own_key if self._common_key is None else self._common_key

    def described(self, last: Array, seen: Moments, steps: Any) -> Array:
        if self.descriptor is None:
            raise ConfigurationError("descriptor_bounds are given, but no descriptor=; add it")
        behaviour = Behaviour(last, seen.mean, seen.variance, steps)
        return jnp.atleast_1d(jnp.asarray(self.descriptor(behaviour), float))

    def initial_state(self) -> Moments | None:
        if not self.normalize:
            return None
        nothing = jnp.zeros(math.prod(self.observation_shape))
        return Moments(count=jnp.zeros(()), mean=nothing, variance=nothing)

    def adapt(self, state: Moments | None, phenotype: Network) -> Network:
        return phenotype if state is None else Normalised.of(phenotype, state)

    def next_state(self, state: Moments | None, evaluation: Evaluation) -> Moments | None:
        if state is None or evaluation.extras is None:
            return state
        everyone = concatenate(take(state, None), evaluation.extras)
        return everyone.pooled(jnp.append(True, evaluation.valid))
