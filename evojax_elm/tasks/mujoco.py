"""Environments from Brax and MuJoCo Playground, which have the same interface."""

import abc
import functools
from collections.abc import Mapping
from typing import Any

import jax
from jax import Array

from evojax_elm.core.errors import ConfigurationError, suggest
from evojax_elm.core.extras import require
from evojax_elm.core.settings import Size
from evojax_elm.core.struct import static
from evojax_elm.tasks.actions import Continuous
from evojax_elm.tasks.control import Control


class _Simulated(Control):
    """Actions run from −1 to 1.

    Attributes:
        name: That of a registered environment.
        environment: Or an instance, for one of your own or one with other settings.
    """

    name: str | None = static(None)
    environment: Any = static(None)
    normalize: bool = static(True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.name is None) == (self.environment is None):
            raise ConfigurationError(f"give {type(self).__name__} either name= or environment=")
        self._simulator()

    @abc.abstractmethod
    def _load(self, name: str) -> Any: ...

    @property
    def label(self) -> str:
        return self.name or type(self.environment).__name__

    @property
    def actions(self) -> Continuous:
        return Continuous(shape=(int(self._simulator().action_size),))

    def reset(self, key: Array) -> tuple[Any, Any]:
        # They keep keys in their states, and expect the raw kind.
        state = self._simulator().reset(jax.random.key_data(key))
        return state, _observation(state)

    def step(self, key: Array, state: Any, action: Array) -> tuple[Any, Any, Any, Any]:
        # They change the dicts of a state in place, and the caller still needs the old one.
        state = self._simulator().step(jax.tree.map(lambda leaf: leaf, state), action)
        return state, _observation(state), state.reward, state.done

    def _fast_step(self, key: Array, state: Any, action: Array) -> tuple[Any, Any, Any, Any]:
        return self.step(key, state, action)  # Too large to trace twice for its few sines.

    def _simulator(self) -> Any:
        return self.environment if self.name is None else self._load(self.name)


class Brax(_Simulated):
    """Such as "inverted_pendulum" or "hopper". It needs the `brax` extra.

    Attributes:
        backend: Brax's physics: "generalized", "positional", "spring" or "mjx"; by default the
            environment's own.
    """

    backend: str | None = static(None)

    def _load(self, name: str) -> Any:
        return _brax(name, self.backend)


class Playground(_Simulated):
    """Such as "CartpoleBalance", on MJX's JAX implementation. It needs the `playground` extra.

    Attributes:
        max_steps: By default, the environment's own episode length.
    """

    max_steps: Size | None = static(None)  # type: ignore[assignment]

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(max_steps=self.max_steps or int(self._simulator()._config.episode_length))

    def _load(self, name: str) -> Any:
        return _playground(name)


def _observation(state: Any) -> Any:
    """Without the privileged part that some environments add for a critic."""
    is_split = isinstance(state.obs, Mapping) and "state" in state.obs
    return state.obs["state"] if is_split else state.obs


@functools.cache
def _brax(name: str, backend: str | None) -> Any:
    environments = require("brax.envs", "brax")
    if name not in environments._envs:
        raise ConfigurationError(f"Brax has no {name!r}; {suggest(name, environments._envs)}")
    return environments.get_environment(name, **({"backend": backend} if backend else {}))


@functools.cache
def _playground(name: str) -> Any:
    registry = require("mujoco_playground", "playground").registry
    if name not in registry.ALL_ENVS:
        raise ConfigurationError(f"Playground has no {name!r}; {suggest(name, registry.ALL_ENVS)}")
    return registry.load(name, config_overrides={"impl": "jax"})
