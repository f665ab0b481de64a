"""Any Gymnasium environment, on a pool of processes."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.core.errors import ConfigurationError, suggest
from evojax_elm.core.extras import require
from evojax_elm.core.host import HostTask
from evojax_elm.core.network import Network
from evojax_elm.core.settings import Size
from evojax_elm.core.struct import static
from evojax_elm.core.task import Scoring
from evojax_elm.tasks.actions import Continuous, Discrete
from evojax_elm.tasks.episodic import Episodic
from evojax_elm.tasks.normalisation import Moments

_STEPS_WITHOUT_A_LIMIT = 1000


@dataclasses.dataclass(frozen=True)
class _Facts:
    """What the engine must know of an environment, and how a worker makes its own."""

    label: str
    shape: tuple[int, ...]
    target: float | None
    max_steps: int
    action_space: Any = dataclasses.field(hash=False)
    make: Callable[[], Any] = dataclasses.field(compare=False, repr=False)


class Gymnasium(Episodic, HostTask):
    """An environment with `Discrete` or `Box` actions. It needs the `gymnasium` extra.

    Attributes:
        name: Such as "LunarLander-v3".
        make: Or a function that returns the environment, with any options and wrappers.
        max_steps: By default the environment's own limit, or 1,000 if it has none.
    """

    name: str | None = static(None)
    make: Callable[[], Any] | None = static(None)
    max_steps: Size | None = static(None)
    scoring: Scoring = Scoring(contenders=2, repeats=8)
    _facts: Any = static(None)

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.name is None) == (self.make is None):
            raise ConfigurationError("give Gymnasium either name= or make=")
        self._set(_facts=_facts(self.make or _maker(str(self.name), self.max_steps)))

    @classmethod
    def code_named_by(cls, arguments: dict[str, Any]) -> str | None:
        # Gymnasium imports whatever stands before a colon.
        return name if ":" in (name := str(arguments.get("name"))) else None

    @property
    def label(self) -> str:
        return self._facts.label

    @property
    def target(self) -> float | None:
        return self._facts.target

    @property
    def observation_shape(self) -> tuple[int, ...]:
        return self._facts.shape

    @property
    def actions(self) -> Discrete | Continuous:
        space = self._facts.action_space
        if hasattr(space, "n"):
            return Discrete(count=int(space.n))
        bounds = (space.low, space.high) if space.is_bounded() else None
        return Continuous(shape=space.shape, bounds=bounds)

    @property
    def first_action(self) -> int:
        return int(getattr(self._facts.action_space, "start", 0))

    def seed(self, key: Array) -> Array:
        return super().seed(self.episode_key(key))

    def work(self, seed: int, phenotype: Network) -> dict[str, Any]:
        # Flattened once, since a step's time is mostly that of the call.
        leaves, structure = jax.tree.flatten(jax.device_put((self.actions, phenotype)))
        decide = functools.partial(_decide, structure, leaves)
        starts = np.random.SeedSequence(seed).generate_state(self.episodes)
        episodes = [self._episode(int(one), decide, phenotype.initial_carry()) for one in starts]
        acted_on = np.concatenate([seen[:-1] for _, seen in episodes])
        returns = [total for total, _ in episodes]
        outcome: dict[str, Any] = {"fitness": np.mean(returns), "steps": len(acted_on)}
        if self.normalize:
            outcome["extras"] = _moments(acted_on)
        if self.descriptor_bounds is not None:
            each = [self.described(x[-1], _moments(x[:-1]), len(x) - 1) for _, x in episodes]
            outcome["descriptor"] = np.mean(each, 0)
        return outcome

    def _episode(self, seed: int, decide: Any, carry: Any) -> tuple[float, np.ndarray]:
        """The return, and all observations."""
        environment, flatten = _environment(self._facts.make)
        space, total = self._facts.action_space, 0.0
        seen = [np.array(flatten(environment.reset(seed=seed)[0]), np.float32)]
        for _ in range(self.max_steps or self._facts.max_steps):
            carry, action = decide(carry, seen[-1])
            action = np.array(action)
            if np.isnan(action).any():
                return np.nan, np.array(seen * 2)
            action = (
                int(action + self.first_action)
                if hasattr(space, "n")
                else action.astype(space.dtype)
            )
            observation, reward, terminated, truncated, _ = environment.step(action)
            seen.append(np.array(flatten(observation), np.float32))
            total += float(reward)
            if terminated or truncated:
                break
        return total, np.array(seen)


def _moments(rows: np.ndarray) -> Moments:
    return Moments(count=len(rows), mean=rows.mean(0, float), variance=rows.var(0, float))


@functools.partial(jax.jit, static_argnums=0)
def _decide(structure: Any, leaves: list[Array], carry: Any, x: Array) -> tuple[Any, Array]:
    actions, network = structure.unflatten(leaves)
    carry, outputs = network.step(carry, x)
    return carry, jnp.where(jnp.isnan(outputs).any(), jnp.nan, actions(outputs))


@functools.lru_cache(maxsize=1)
def _environment(make: Callable[[], Any]) -> tuple[Any, Callable[[Any], np.ndarray]]:
    """A worker's own, with the function that flattens its observations."""
    environment = make()
    flatten = require("gymnasium", "gymnasium").spaces.flatten
    return environment, functools.partial(flatten, environment.observation_space)


def _maker(name: str, max_steps: int | None) -> Callable[[], Any]:
    gymnasium = require("gymnasium", "gymnasium")
    if name not in gymnasium.registry:
        raise ConfigurationError(f"Gymnasium has no {name!r}; {suggest(name, gymnasium.registry)}")
    # The registry's entry travels along, since a worker has not run the user's `register`.
    return functools.partial(gymnasium.make, gymnasium.spec(name), max_episode_steps=max_steps)


def _facts(make: Callable[[], Any]) -> _Facts:
    spaces = require("gymnasium", "gymnasium").spaces
    with make() as environment:
        entry, seen, taken = (
            environment.spec,
            environment.observation_space,
            environment.action_space,
        )
    label = entry.id if entry else type(environment.unwrapped).__name__
    if not isinstance(taken, spaces.Discrete | spaces.Box):
        raise ConfigurationError(
            f"{label} has {type(taken).__name__} actions; wrap it to make them Discrete or Box, "
            "and pass that as make="
        )
    return _Facts(
        label=label,
        shape=seen.shape if isinstance(seen, spaces.Box) else (int(spaces.flatdim(seen)),),
        target=entry and entry.reward_threshold,
        max_steps=(entry and entry.max_episode_steps) or _STEPS_WITHOUT_A_LIMIT,
        action_space=taken,
        make=make,
    )
