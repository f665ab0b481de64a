"""A model, a reward, and the sampler between them."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.memory import check_fits
from evojax_elm.core.progress import tracked
from evojax_elm.core.random import checked_key, fast_key
from evojax_elm.core.settings import Finite, Size, checked
from evojax_elm.core.struct import static
from evojax_elm.core.trees import is_traced, take
from evojax_elm.diffusion.conditioning import Conditioning
from evojax_elm.diffusion.dynamics import Dynamics
from evojax_elm.diffusion.rewards import Reward, rewards_of
from evojax_elm.diffusion.sample import Sample


class Environment(Dynamics):
    """dx = (drift + (g/σₘ)u)dt + σ dW, at the cost ∫½‖u‖²dt − λr(x₁).

    The best control samples p(x)·exp(λr(x))/Z, and costs −log Z. To change a policy, use `replace`.
    Keywords that a method does not know are conditioning: each goes to the model, the policies and
    the reward, if they have a parameter of that name.

    Attributes:
        reward: One decoded sample to a number, or to `(number, valid)`.
        discretization_steps: Equal steps from t = 0.02 to 1, of one model call each.
        reward_scale: λ; it may be negative.
        noise: A constant σ, with 0 for the ODE. By default the memoryless σₘ.
        policy: `(x, t)` to an output like the base model's, which it replaces.
        control_policy: `(x, t)` to u.
        host_reward: Whether the reward is plain Python, and takes NumPy arrays.
    """

    reward: Reward | None = None
    reward_scale: Finite = 1.0
    host_reward: bool = static(False)

    def drift(self, x: Any, t: ArrayLike, **conditioning: Any) -> tuple[Any, Array]:
        """The drift with the policies, and the running cost, at one state or a batch."""
        drift, cost = self._at(_drift, x, t, conditioning)
        return self.base_model.layout.tree(drift), cost

    def diffusion(self, x: Any, t: ArrayLike) -> Any:
        """σ, in the shape of `x`."""
        return self.base_model.layout.tree(self._at(_diffusion, x, t, {}))

    def pred_final(self, x: Any, t: ArrayLike, **conditioning: Any) -> Any:
        """The final state that the model and the policies expect, at one state or a batch."""
        return self.base_model.layout.tree(self._at(_pred_final, x, t, conditioning))

    def sample(
        self, key: Array, n: int, *, x0: Any = None, record: bool = False, **conditioning: Any
    ) -> Sample:
        """Draw `n` samples. The i-th depends on the key and on i alone.

        Args:
            x0: The starting noise, for each sample or one for all; by default standard normal.
            record: Whether to keep the paths.
            conditioning: Each with `n` rows; or None, a number or one row, for all samples.
        """
        self.check_room(n := checked("n", Size, n), record)
        x0, values = self._starts(x0, n), self.conditioning(conditioning, n)
        return self.sampled(checked_key(key), np.arange(n), values, x0, record)

    def batch_sample(
        self,
        key: Array,
        n: int,
        batch_size: int,
        *,
        progress: bool | None = None,
        x0: Any = None,
        record: bool = False,
        **conditioning: Any,
    ) -> Sample:
        """What `sample` gives, made a batch at a time and gathered in NumPy arrays.

        Args:
            progress: Whether to show a bar; by default, in a terminal or a notebook.
        """
        key, n = checked_key(key), checked("n", Size, n)
        if is_traced((self, key, x0, conditioning)):
            raise ConfigurationError("batch_sample is a host loop; under jit or vmap, use sample")
        x0, values = self._starts(x0, n), self.conditioning(conditioning, n)
        size = min(checked("batch_size", Size, batch_size), n)
        env, whole = jax.device_put(self), None
        for first in tracked(range(0, n, size), "sampling", progress):
            # The last batch is filled with repeats, so that nothing compiles again.
            rows = np.minimum(np.arange(first, first + size), n - 1)
            starts = None if x0 is None else x0[rows]
            batch = env.paths(key, rows, starts, values.rows(rows), record)
            batch = jax.device_get(batch)[: n - first]
            batch = env.rewarded(batch, values.rows(rows[: n - first]))
            whole = batch.stored(whole, first, n)
        assert whole is not None
        return whole

    def check_room(self, n: int, record: bool = False) -> None:
        dims, steps = self.base_model.layout.dims, self.discretization_steps
        each = 4 + dims * (4 * steps + 3 if record else 2)
        each += steps if self.policy or self.control_policy else 0
        check_fits(f"a batch of {n:,} samples", 4 * n * each, "ask for fewer at a time")

    def conditioning(self, values: dict[str, Any], n: int) -> Conditioning:
        takers = self.base_model, self.policy, self.control_policy, self.reward
        return Conditioning.of(values, n, takers)

    def rewards(self, samples: Any, conditioning: Conditioning) -> tuple[Array, Array]:
        """The rewards of decoded samples along a leading axis, and whether each is valid."""
        return rewards_of(self.reward, self.host_reward, samples, conditioning)

    def reward_at(self, x: Array, values: dict[str, Any]) -> tuple[Array, Array]:
        """The reward of one flat final state, and whether it is valid."""
        sample = take(self.base_model.decoded(self.base_model.layout.tree(x)), None)
        return take(self.rewards(sample, Conditioning(own={}, shared=values)), 0)

    def sampled(
        self, key: Array, rows: Any, values: Conditioning, x0: Any = None, record: bool = False
    ) -> Sample:
        """`sample`, from checked arguments."""
        return self.rewarded(self.paths(key, rows, x0, values, record), values)

    def paths(
        self, key: Array, rows: Any, x0: Any, conditioning: Conditioning, record: bool = False
    ) -> Sample:
        """The compiled part of sampling, for the samples with these numbers, from flat starts."""
        return _paths(self, key, rows, x0, conditioning, record)

    def rewarded(self, paths: Sample, conditioning: Conditioning) -> Sample:
        """The rest: a reward that runs on the host. `paths` has called any other."""
        return _with_rewards(self, paths, conditioning) if self.host_reward else paths

    def _starts(self, x0: Any, n: int) -> Array | None:
        if x0 is None:
            return None
        flat = self.base_model.layout.flat(x0, "x0")
        if flat.shape[:-1] not in ((), (1,), (n,)):
            raise ConfigurationError(
                f"x0 holds {flat.shape[:-1]} states; give one for each of the {n} samples, or one"
            )
        return jnp.broadcast_to(flat, (n, flat.shape[-1]))

    def _at(self, term: Callable[..., Any], x: Any, t: ArrayLike, values: dict[str, Any]) -> Any:
        x, t = self.base_model.layout.flat(x, "x"), jnp.asarray(t, float)
        batch, rows = x.shape[:-1], x.reshape(-1, x.shape[-1])
        if t.shape not in ((), batch):
            raise ConfigurationError(f"t has shape {t.shape}; give one time, or one for each state")
        terms = _terms(term, self, rows, t, self.conditioning(values, len(rows)))
        return jax.tree.map(lambda leaf: leaf.reshape(batch + leaf.shape[1:]), terms)


def check_steerable(env: Any) -> None:
    if not isinstance(env, Environment):
        raise ConfigurationError(
            f"a {type(env).__name__} cannot be steered; pass Environment(base_model=, reward=)"
        )
    if env.reward is None:
        raise ConfigurationError("the environment has no reward to steer by; give it reward=")


@functools.partial(jax.jit, static_argnames="record")
def _paths(
    env: Environment,
    key: Array,
    rows: Array,
    x0: Array | None,
    conditioning: Conditioning,
    record: bool,
) -> Sample:
    def one(row: Array, start: Array | None, values: dict[str, Any]) -> Any:
        own_key = jax.random.fold_in(fast_key(key), row)
        return tuple(env.path(own_key, env.draw(own_key, -1) if start is None else start, values))

    end, *histories = conditioning.map(one, rows, x0, at_once=env.at_once)
    running_costs, steps = jax.tree.map(lambda leaf: leaf.swapaxes(0, 1), histories)
    latent, zeros = env.base_model.layout.tree(end), jnp.zeros(len(rows))
    paths = Sample(
        sample=jax.vmap(env.base_model.decoded)(latent),
        latent=latent,
        rewards=zeros,
        valids=zeros == 0,
        terminal_costs=zeros,
        conditioning=conditioning.for_each(len(rows)),
        num_steps=env.discretization_steps,
        _running_costs=running_costs if env.policy or env.control_policy else None,
        _record=steps if record else None,
    )
    return paths if env.host_reward else _with_rewards(env, paths, conditioning)


def _with_rewards(env: Environment, paths: Sample, conditioning: Conditioning) -> Sample:
    rewards, valids = env.rewards(paths.sample, conditioning)
    return paths.replace(rewards=rewards, valids=valids, terminal_costs=-env.reward_scale * rewards)


@functools.partial(jax.jit, static_argnames="term")
def _terms(
    term: Callable[..., Any], env: Environment, x: Array, t: Array, conditioning: Conditioning
) -> Any:
    if t.ndim:
        return conditioning.map(functools.partial(term, env), x, t.ravel())
    return conditioning.map(lambda x, values: term(env, x, t, values), x)


def _diffusion(env: Environment, x: Array, t: Array, values: dict[str, Any]) -> Array:
    memoryless = env.base_model.schedule.at(t).memoryless_sigma
    return jnp.full_like(x, jnp.where(t < 1, memoryless, 0) if env.noise is None else env.noise)


def _drift(env: Environment, x: Array, t: Array, values: dict[str, Any]) -> tuple[Array, Array]:
    moment, outlook = env.base_model.schedule.at(t), env.outlook(x, t, values)
    half_variance = _diffusion(env, x, t, values) ** 2 / 2
    velocity = moment.output("velocity", outlook.data, outlook.noise)
    score = moment.output("score", outlook.data, outlook.noise)
    steering = (half_variance + moment.eta) / moment.memoryless_sigma * outlook.control
    return velocity + half_variance * score + steering, outlook.cost


def _pred_final(env: Environment, x: Array, t: Array, values: dict[str, Any]) -> Array:
    return jnp.where(t < 1, env.outlook(x, t, values).final, x)
