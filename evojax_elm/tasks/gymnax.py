"""Any gymnax environment, by name."""

import functools
from typing import Any

import jax
import numpy as np
from jax import Array

from evojax_elm.core.errors import ConfigurationError, suggest
from evojax_elm.core.extras import require
from evojax_elm.core.settings import Size
from evojax_elm.core.struct import static
from evojax_elm.tasks.actions import Continuous, Discrete
from evojax_elm.tasks.control import Control


class Gymnax(Control):
    """An environment from gymnax. It needs the `gymnax` extra.

    Attributes:
        name: Such as "Acrobot-v1".
        params: The environment's own `EnvParams`, or a dict of changes to the default ones.
        max_steps: By default, the environment's own limit.
    """

    name: str = static()
    params: Any = None
    max_steps: Size | None = static(None)  # type: ignore[assignment]

    def __post_init__(self) -> None:
        super().__post_init__()
        params = _make(self.name)[1]
        if isinstance(self.params, dict):
            for key in self.params.keys() - vars(params).keys():
                raise ConfigurationError(
                    f"{self.name} has no {key!r}; {suggest(key, vars(params))}"
                )
            params = params.replace(**self.params)
        elif isinstance(self.params, type(params)):
            params = self.params
        elif self.params is not None:
            raise ConfigurationError(
                f"Gymnax.params is a {type(self.params).__name__}; give a dict of changes, or "
                f"the EnvParams of {self.name}"
            )
        self._set(params=params, max_steps=self.max_steps or int(params.max_steps_in_episode))

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {"params": dict(vars(self.params))}

    @property
    def label(self) -> str:
        return self.name

    @property
    def actions(self) -> Discrete | Continuous:
        environment, defaults = _make(self.name)
        # The kind of space must be known while compiling, when `params` has no values yet.
        with jax.ensure_compile_time_eval():
            usual = environment.action_space(defaults)
        if hasattr(usual, "n"):
            return Discrete(count=int(usual.n))
        if not hasattr(usual, "low"):
            raise ConfigurationError(
                f"{self.name} has {type(usual).__name__} actions; choose an environment with "
                "Discrete or Box actions, or wrap this one in a subclass of Control"
            )
        space = environment.action_space(self.params)
        bounded = np.isfinite(usual.low).all() and np.isfinite(usual.high).all()
        return Continuous(shape=usual.shape, bounds=(space.low, space.high) if bounded else None)

    def reset(self, key: Array) -> tuple[Any, Any]:
        observation, state = _make(self.name)[0].reset_env(key, self.params)
        return state, observation

    def step(self, key: Array, state: Any, action: Array) -> tuple[Any, Any, Any, Any]:
        # `step` would also draw a fresh episode at every step, which a rollout never uses.
        environment = _make(self.name)[0]
        observation, state, reward, done, _ = environment.step_env(key, state, action, self.params)
        return state, observation, reward, done


@functools.cache
def _make(name: str) -> tuple[Any, Any]:
    gymnax = require("gymnax", "gymnax")
    if name not in gymnax.registered_envs:
        raise ConfigurationError(f"gymnax has no {name!r}; {suggest(name, gymnax.registered_envs)}")
    with jax.ensure_compile_time_eval():
        return gymnax.make(name)
