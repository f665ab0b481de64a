"""Calling a reward on many samples, in JAX or on the host."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.core.errors import NOT_TRACEABLE, ConfigurationError
from evojax_elm.core.trees import is_traced, leading_size, take
from evojax_elm.diffusion.conditioning import Conditioning, call

Reward = Callable[..., Any]
"""One decoded sample to a number, or to `(number, valid)`."""


def rewards_of(
    reward: Reward | None, on_host: bool, samples: Any, conditioning: Conditioning
) -> tuple[Array, Array]:
    """The value of each sample, and whether it is valid."""
    n = leading_size(samples)
    if reward is None:
        values, valids = jnp.zeros(n), jnp.ones(n, bool)
    elif not on_host:
        values, valids = conditioning.map(functools.partial(_compiled, reward), samples)
    elif is_traced((reward, samples, conditioning)):
        like = jax.eval_shape(lambda: (jnp.zeros(n), jnp.zeros(n, bool)))
        values, valids = jax.pure_callback(
            _on_host, like, reward, samples, conditioning, vmap_method="sequential"
        )
    else:
        values, valids = _on_host(reward, samples, conditioning)
    return _finite_only(values, valids, samples)


def _compiled(reward: Reward, sample: Any, values: dict[str, Any]) -> tuple[Array, Array]:
    try:
        return _parts(jnp, call(reward, sample, values=values))
    except NOT_TRACEABLE as error:
        raise ConfigurationError(
            f"JAX cannot compile the reward ({type(error).__name__}); write it with jax.numpy, or "
            "pass host_reward=True to run it as plain Python"
        ) from error


def _on_host(reward: Reward, samples: Any, conditioning: Conditioning) -> tuple[Any, Any]:
    samples, conditioning = jax.tree.map(np.asarray, (samples, conditioning))
    outcomes = []
    for i in range(leading_size(samples)):
        # Copies, since a function may well write to its argument.
        sample, own = jax.tree.map(np.array, take((samples, conditioning.own), i))
        outcomes.append(_parts(np, call(reward, sample, values=conditioning.shared | own)))
    values, valids = zip(*outcomes, strict=True)
    return np.array(values, jnp.result_type(float)), np.array(valids)


def _parts(arrays: Any, outcome: Any) -> tuple[Any, Any]:
    parts = outcome if isinstance(outcome, tuple) else (outcome, True)
    if len(parts) != 2 or any(part is None or arrays.size(part) != 1 for part in parts):
        raise ConfigurationError(
            f"the reward gave shape {jax.tree.map(np.shape, outcome)} for one sample; return one "
            "number, or (number, valid)"
        )
    return arrays.asarray(parts[0], float).reshape(()), arrays.asarray(parts[1], bool).reshape(())


@functools.partial(jax.jit, inline=True)
def _finite_only(values: Array, valids: Array, samples: Any) -> tuple[Array, Array]:
    # A reward such as a threshold can be finite where the sample is not.
    for leaf in jax.tree.leaves(samples):
        valids &= jnp.isfinite(leaf).reshape(len(leaf), -1).all(1)
    finite = jnp.isfinite(values)
    return jnp.where(finite, values, 0), valids & finite
