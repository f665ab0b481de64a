"""Adjoint matching (Domingo-Enrich et al., 2024)."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.random import checked_key, split
from evojax_elm.core.settings import checked
from evojax_elm.core.trees import select, take
from evojax_elm.diffusion.conditioning import Conditioning, call
from evojax_elm.diffusion.controller import Controller
from evojax_elm.diffusion.environment import Environment, check_steerable
from evojax_elm.diffusion.film import film_mlp
from evojax_elm.diffusion.models import Model
from evojax_elm.diffusion.steps import START, duration
from evojax_elm.diffusion.training import descend


def adjoint_matching(
    env: Environment,
    key: Array,
    *,
    network: Model | None = None,
    steps: int = 500,
    batch_size: int = 64,
    learning_rate: float = 3e-3,
    optimizer: Any = None,
    progress: bool | None = None,
    **conditioning: Any,
) -> tuple[Environment, np.ndarray]:
    """Learn the control from the reward's gradient. Returns `env` with it, and the mean costs.

    Along each path, u is fitted to −σa, where ȧ = −(∇ base drift)ᵀa runs back from −λ∇r. Invalid
    samples teach nothing. The other options are those of `train`.

    Args:
        network: The `Controller`'s; by default a small `film_mlp`.
        conditioning: One value for all, or a row for each sample of a batch.
    """
    _check(env)
    network_key, key = split(checked_key(key))
    network = checked("network", Model | None, network)
    network = network or film_mlp(network_key, shape=env.base_model.layout, width=64, depth=2)
    env = _controlled(env, network)
    arguments = (
        _controlled(env, network.replace(params=None)),
        env.conditioning(conditioning, batch_size),
    )
    options = steps, batch_size, learning_rate, optimizer, progress
    params, costs = descend(_loss, network.params, key, arguments, *options)
    return _controlled(env, network.replace(params=params)), costs


def _controlled(env: Environment, network: Model) -> Environment:
    return env.replace(control_policy=Controller.of(network, env.base_model))


def _check(env: Environment) -> None:
    check_steerable(env)
    if env.host_reward:
        raise ConfigurationError(
            "adjoint matching differentiates the reward, and this one runs on the host; "
            "use smc, svdd, or a ControlTask"
        )
    if env.noise is not None:
        raise ConfigurationError(
            "adjoint matching is only right under memoryless noise; train with noise=None, and "
            "then sample with any"
        )
    if env.policy or env.control_policy:
        raise ConfigurationError(
            "this environment has a policy already; make that the base_model, or take it off and "
            "pass control_policy.network as network= to train it further"
        )


def _loss(
    params: Any, key: Array, env: Any, conditioning: Conditioning, batch_size: int
) -> tuple[Array, Array]:
    layout, dt = env.base_model.layout, duration(env.discretization_steps)
    network = env.control_policy.network.replace(params=params)

    def control(network: Model, x: Any, t: Array, values: dict[str, Any]) -> Array:
        return layout.flat(call(Controller.of(network, env.base_model), x, t, values=values), "u")

    def scaled_reward(nudges: Array, key: Array, values: dict[str, Any]) -> tuple[Array, Any]:
        """With the control detached, the gradient by a nudge to u is the adjoint of that step."""

        def nudged(x: Any, t: Array) -> Any:
            detached = control(*jax.lax.stop_gradient((network, x)), t, values)
            return layout.tree(detached + nudges[jnp.round((t - START) / dt).astype(int)])

        path = env.replace(control_policy=nudged).path(key, env.draw(key, -1), values)
        reward, valid = env.reward_at(path.end, values)
        cost = path.running_costs.sum() * dt - env.reward_scale * reward
        return env.reward_scale * reward, (path.record.trajectory, cost, valid)

    def one(key: Array, values: dict[str, Any]) -> tuple[Array, Array]:
        nudges = jnp.zeros((env.discretization_steps, layout.dims))
        gradient, (states, cost, valid) = jax.lax.stop_gradient(
            jax.grad(scaled_reward, has_aux=True)(nudges, key, values)
        )
        valid &= jnp.isfinite(gradient).all()
        known = take(states, slice(-1)), gradient / dt, cost
        states, targets, cost = select(valid, known, jax.tree.map(jnp.zeros_like, known))
        controls = jax.vmap(lambda x, t: control(network, x, t, values))(states, env.steps().t)
        return jnp.stack([jnp.square(controls - targets).mean(), cost]) * valid, valid

    sums, valid = conditioning.map(one, split(key, batch_size))
    loss, cost = sums.sum(0) / jnp.maximum(valid.sum(), 1)
    return loss, cost
