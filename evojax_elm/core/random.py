"""Random keys."""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.trees import materialise

_FAST = "philox4x32"


@jax.jit
def fast_key(key: Array) -> Array:
    """A Philox key derived from any key. On a CPU it draws faster, and compiles sooner."""
    if jax.random.key_impl(key := checked_key(key)) == _FAST:
        return key
    return from_words(jax.random.bits(key, (2,), jnp.uint32))


def from_words(words: Array) -> Array:
    """The fast key whose `jax.random.key_data` this is."""
    return jax.random.wrap_key_data(words, impl=_FAST)


def split(key: Array, count: int = 2) -> Array:
    """New keys, as from `jax.random.split`, but in one kernel that is not fused into every draw."""
    words = jax.random.bits(key, (count, *jax.random.key_data(key).shape), jnp.uint32)
    return jax.random.wrap_key_data(materialise(words), impl=jax.random.key_impl(key))


def uniform(key: Array, *shape: int) -> Array:
    """Draws from [0, 1), computed once. A longer first axis leaves the earlier rows the same."""
    # Drawn flat, since a short last axis would not vectorise.
    return materialise(jax.random.uniform(key, (math.prod(shape),))).reshape(shape)


def normal_from(uniform: Array) -> Array:
    """Turn draws from [0, 1) into standard normal ones."""
    return materialise(2**0.5 * jax.lax.erf_inv(2 * uniform - 1 + jnp.finfo(uniform.dtype).eps))


def checked_key(key: Array) -> Array:
    """One typed key, from `jax.random.key` or the older `jax.random.PRNGKey`."""
    dtype, shape = getattr(key, "dtype", None), getattr(key, "shape", None)
    if dtype == jnp.uint32 and shape == (2,):
        return jax.random.wrap_key_data(key)
    if dtype is None or not jnp.issubdtype(dtype, jax.dtypes.prng_key):
        raise ConfigurationError(f"key is {key!r}; make one with jax.random.key(seed)")
    if shape != ():
        raise ConfigurationError(f"key has shape {shape}; pass one key, or jax.vmap over them")
    return key


def without_key_type(leaf: Any) -> Any:
    """A key's raw words; any other leaf as it is."""
    is_key = isinstance(leaf, jax.Array) and jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)
    return jax.random.key_data(leaf) if is_key else leaf


def choose(uniform: Array, count: Array | int) -> Array:
    """Turn a draw from [0, 1) into an integer below `count`, or 0 if there is none."""
    return jnp.clip((uniform * count).astype(jnp.int32), 0, jnp.maximum(count - 1, 0))
