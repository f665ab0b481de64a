"""Steering by selection, which needs neither gradients nor training."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.evaluation import storable
from evojax_elm.core.host import scan_on_host
from evojax_elm.core.random import checked_key, fast_key, split, uniform
from evojax_elm.core.settings import Probability, Size, checked
from evojax_elm.core.struct import Struct, static
from evojax_elm.core.trees import is_traced, take
from evojax_elm.diffusion.conditioning import Conditioning
from evojax_elm.diffusion.dynamics import Outlook
from evojax_elm.diffusion.environment import Environment, check_steerable
from evojax_elm.diffusion.sample import Draws
from evojax_elm.diffusion.steps import Step


class Particles(Draws):
    """Weighted draws.

    Attributes:
        log_weights: Their exponentials sum to 1. An invalid sample's is −∞.
        log_z: Estimates log E[exp(λr)], where an invalid sample counts as 0.
    """

    log_weights: Array
    log_z: Array

    @property
    def effective_size(self) -> Array:
        """How many equal weights these are worth. Shared ancestors make it an upper bound."""
        return _effective_size(self.log_weights)

    def resampled(self, key: Array, n: int | None = None) -> Draws:
        """`n` draws of equal weight, with repeats; by default as many as there are."""
        order_key, key = split(checked_key(key))
        index = _systematic(key, self.log_weights, checked("n", Size | None, n) or len(self))
        return _picked(self, jax.random.permutation(order_key, index))


def best_of_n(
    env: Environment, key: Array, n: int, *, candidates: int = 16, **conditioning: Any
) -> Draws:
    """Each of `n` draws is the best of its own `candidates` samples, by λr."""
    values, rows = _grouped(env, n, candidates, conditioning)
    samples = env.sampled(checked_key(key), rows, values)
    scores = jnp.where(samples.valids, -samples.terminal_costs, -jnp.inf).reshape(n, candidates)
    return _picked(samples, rows[::candidates] + scores.argmax(1))


def svdd(
    env: Environment, key: Array, n: int, *, candidates: int = 16, **conditioning: Any
) -> Draws:
    """Soft value-based decoding (Li et al., 2024).

    At each step, each of `n` chains draws `candidates` successors, and picks one by the softmax of
    λr(`pred_final`).
    """
    values, rows = _grouped(env, n, candidates, conditioning)
    _check_noise(env, "svdd")
    draws, _ = _guided(env, key, len(rows), values, _Softmax(candidates=candidates))
    # The last step has no noise, so its successors are all the same.
    return _picked(draws, rows[::candidates])


def smc(
    env: Environment, key: Array, n: int, *, resample_below: float = 0.5, **conditioning: Any
) -> Particles:
    """Sequential Monte Carlo, whose weighted draws tend to p(x)·exp(λr(x))/Z as `n` grows.

    A weight follows the changes in λr(`pred_final`), and ends at the true reward.

    Args:
        resample_below: The share of `n` that the effective size may fall to.
        conditioning: One value for all particles, since they take each other's places.
    """
    check_steerable(env)
    _check_noise(env, "smc")
    env.check_room(checked("n", Size, n))
    zeros = jnp.zeros(n)
    if not is_traced(resample_below):
        resample_below = checked("resample_below", Probability, resample_below)
    weights = _Weights(logs=zeros, scores=zeros, resample_below=resample_below)
    draws, weights = _guided(env, key, n, env.conditioning(conditioning, 1), weights)
    logs = weights.after(env.reward_scale * draws.rewards, draws.valids).logs
    logs = jnp.where(draws.valids, logs, -jnp.inf)
    total = jax.nn.logsumexp(logs)
    log_weights = jnp.where(draws.valids, logs - total, -jnp.inf)
    return Particles(**vars(draws), log_weights=log_weights, log_z=total - np.log(n))


class _Softmax(Struct):
    candidates: int = static()

    def choose(self, key: Array, scores: Array, valid: Array) -> tuple[Array, _Softmax]:
        logits = storable(jnp.where(valid, scores, -jnp.inf)).reshape(-1, self.candidates)
        picks = jax.random.categorical(key, logits - logits.max(1, keepdims=True))
        return jnp.repeat(jnp.arange(len(picks)) * self.candidates + picks, self.candidates), self


class _Weights(Struct):
    """The mean of exp(`logs`) estimates Z throughout."""

    logs: Array
    scores: Array  # The last λr of each particle that was valid.
    resample_below: Array | float

    def after(self, scores: Array, valid: Array) -> _Weights:
        # An invalid prediction may still end well, so it leaves the weight alone.
        scores = jnp.where(valid, scores, self.scores)
        return self.replace(logs=self.logs + (scores - self.scores), scores=scores)

    def choose(self, key: Array, scores: Array, valid: Array) -> tuple[Array, _Weights]:
        now, n = self.after(scores, valid), len(scores)

        def resampled() -> tuple[Array, _Weights]:
            index = _systematic(key, now.logs, n)
            logs = jnp.full_like(now.logs, jax.nn.logsumexp(now.logs) - np.log(n))
            return index, now.replace(logs=logs, scores=now.scores[index])

        due = _effective_size(now.logs) < self.resample_below * n
        return jax.lax.cond(due, resampled, lambda: (jnp.arange(n, dtype=jnp.int32), now))


class _Swarm(NamedTuple):
    x: Array
    last_data: Array
    chooser: Any


def _guided(
    env: Environment, key: Array, n: int, conditioning: Conditioning, chooser: Any
) -> tuple[Draws, Any]:
    """Move `n` particles, of which `chooser` picks at each step those that go on."""
    arguments = env, checked_key(key), conditioning, chooser
    if env.host_reward and not is_traced(arguments):
        return _walk(scan_on_host, n, *jax.device_put(arguments))
    return _compiled_walk(jax.lax.scan, n, *arguments)


def _walk(
    scan: Callable[..., Any],
    n: int,
    env: Environment,
    key: Array,
    conditioning: Conditioning,
    chooser: Any,
) -> tuple[Draws, Any]:
    keys, choice_key, swarm, steps = _start(env, key, chooser, n)

    def advance(swarm: _Swarm, step: Step) -> tuple[_Swarm, None]:
        outlook, predicted = _look(env, swarm.x, step.t, conditioning)
        rewards = env.rewards(predicted, conditioning)
        return _move(env, keys, choice_key, step, swarm, outlook, *rewards), None

    swarm, _ = scan(advance, swarm, steps)
    latent = env.base_model.layout.tree(swarm.x)
    sample = jax.vmap(env.base_model.decoded)(latent)
    rewards, valids = env.rewards(sample, conditioning)
    return Draws(sample=sample, latent=latent, rewards=rewards, valids=valids), swarm.chooser


_compiled_walk = jax.jit(_walk, static_argnums=(0, 1))


@functools.partial(jax.jit, static_argnums=3)
def _start(env: Environment, key: Array, chooser: Any, n: int) -> tuple[Array, Array, _Swarm, Step]:
    keys = split(fast_key(key), n + 1)
    x = jax.vmap(lambda key: env.draw(key, -1))(keys[1:])
    return keys[1:], keys[0], _Swarm(x, x, chooser), env.steps()


@jax.jit
def _look(env: Environment, x: Array, t: Array, conditioning: Conditioning) -> tuple[Outlook, Any]:
    outlook = conditioning.map(lambda x, values: env.outlook(x, t, values), x, at_once=env.at_once)
    return outlook, jax.vmap(env.base_model.decoded)(env.base_model.layout.tree(outlook.final))


@jax.jit
def _move(
    env: Environment,
    keys: Array,
    choice_key: Array,
    step: Step,
    swarm: _Swarm,
    outlook: Outlook,
    rewards: Array,
    valid: Array,
) -> _Swarm:
    choice_key = jax.random.fold_in(choice_key, step.number)
    index, chooser = swarm.chooser.choose(choice_key, env.reward_scale * rewards, valid)
    x, last_data, outlook = take((swarm.x, swarm.last_data, outlook), index)
    noise = jax.vmap(lambda key: env.draw(key, step.number))(keys)
    moved = step.move(x, outlook.data, last_data, outlook.control, noise)
    return _Swarm(moved, outlook.data, chooser)


def _grouped(
    env: Environment, n: int, candidates: int, conditioning: dict[str, Any]
) -> tuple[Conditioning, np.ndarray]:
    """The conditioning and the numbers of all candidates, those of one draw together."""
    check_steerable(env)
    env.check_room(count := checked("n", Size, n) * checked("candidates", Size, candidates))
    rows = np.arange(count)
    return env.conditioning(conditioning, n).rows(rows // candidates), rows


def _picked(draws: Draws, index: Any) -> Draws:
    fields = draws.sample, draws.latent, draws.rewards, draws.valids
    sample, latent, rewards, valids = take(fields, index)
    return Draws(sample=sample, latent=latent, rewards=rewards, valids=valids)


def _systematic(key: Array, log_weights: Array, n: int) -> Array:
    totals = jnp.cumsum(jax.nn.softmax(storable(log_weights)))
    marks = (jnp.arange(n) + 1 - uniform(key)) / n * totals[-1]
    return jnp.searchsorted(totals, marks).clip(max=len(totals) - 1).astype(jnp.int32)


def _effective_size(log_weights: Array) -> Array:
    size = 1 / jnp.square(jax.nn.softmax(log_weights)).sum(-1)
    return jnp.where(jnp.isnan(size), 0, size)


def _check_noise(env: Environment, method: str) -> None:
    if env.noise is not None and not is_traced(env.noise) and np.any(np.equal(env.noise, 0)):
        raise ConfigurationError(
            f"{method} needs noise, or copies of a particle would never part; leave noise= out, "
            "or use best_of_n or a NoiseTask"
        )
