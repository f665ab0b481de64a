"""Taking a population a part at a time: how large the parts are, and the loops over them."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.core.lanes import on_cpu
from evojax_elm.core.trees import leading_size, take

# A batch should stay in a CPU's cache, and within a gigabyte on an accelerator.
_CPU_LANES, _CACHED_NUMBERS, _ACCELERATOR_NUMBERS = 256, 2**17, 2**28
VECTOR = 16  # Numbers in a CPU's widest register.
_LANES_A_VECTOR = 4  # So many that are left over take as long as a whole vector.


def batch_for(footprint: int) -> int:
    """How many individuals to take at once, if each needs `footprint` numbers of its own."""
    if not on_cpu():
        return max(_ACCELERATOR_NUMBERS // max(footprint, 1), 1)
    fitting = min(max(_CACHED_NUMBERS // max(footprint, 1), 1), _CPU_LANES)
    return 1 << fitting.bit_length() - 1


def footprint_for(batch: int) -> int:
    """The footprint of something of which so many should be taken at once."""
    return (_CACHED_NUMBERS if on_cpu() else _ACCELERATOR_NUMBERS) // batch


def map_in_place(function: Callable[[Array], Any], items: np.ndarray) -> Any:
    """As `lax.map`, but no `scan`, for the reason that `lanes.repeat` has. It has no gradient."""
    function = jax.jit(function)  # So that it is traced once.

    def turn(pair: tuple[Any, Any]) -> tuple[Any, Any]:
        at, results = pair
        result = function(jnp.asarray(items)[at])
        return at + 1, jax.tree.map(lambda rows, row: rows.at[at].set(row), results, result)

    like = function.eval_shape(jnp.asarray(items)[0])
    blank = jax.tree.map(lambda each: jnp.zeros((len(items), *each.shape), each.dtype), like)
    return jax.lax.while_loop(lambda pair: pair[0] < len(items), turn, (0, blank))[1]


def map_in_batches(
    function: Callable[[Any], Any], items: Any, batch_size: int, loop: Any = jax.lax.map
) -> Any:
    """Apply a batched `function` to equal batches of at most `batch_size` items, one at a time.

    Unlike `lax.map`, it fills the last batch with repeats, and so compiles `function` only once.
    """
    count = leading_size(items)
    batches = -(-count // batch_size)
    if batches <= 1:
        return function(items)
    size, starts = equal_parts(count, batches, batch_size)
    results = loop(lambda start: function(part_of(items, start, size)), starts)
    flat = jax.tree.map(lambda leaf: leaf.reshape(len(starts) * size, *leaf.shape[2:]), results)
    return joined(flat, count, len(starts))


def in_whole_vectors(function: Callable[[Any], Any], items: Any, batch_size: int) -> Any:
    """A batched `function` of items that repeats have made up to whole vectors, if that pays."""
    count = leading_size(items)
    whole = -(-count // VECTOR) * VECTOR
    pays = count % VECTOR >= _LANES_A_VECTOR and batch_size >= whole
    if not (pays and on_cpu()):
        return function(items)
    results = function(take(items, np.minimum(np.arange(whole), count - 1)))
    return take(results, slice(count))


def equal_parts(count: int, most: int, largest: float = math.inf) -> tuple[int, np.ndarray]:
    """Their size and their starts. The last overlaps the one before, so nothing needs padding."""
    size = -(-count // most)
    # What is left over from whole vectors is computed a lane at a time.
    whole = -(-size // VECTOR) * VECTOR
    size = whole if whole <= min(1.15 * size, largest, count) else size
    return size, np.minimum(np.arange(0, count, size, dtype=np.int32), count - size)


def part_of[Tree](items: Tree, start: Array, size: int) -> Tree:
    return jax.tree.map(lambda leaf: jax.lax.dynamic_slice_in_dim(leaf, start, size), items)


def joined[Tree](results: Tree, count: int, parts: int) -> Tree:
    """The results of `equal_parts`, which lie end to end, without those that came twice."""
    size, overlap = leading_size(results) // parts, leading_size(results) - count
    if not overlap:
        return results
    return jax.tree.map(lambda x: jnp.concatenate([x[:-size], x[overlap - size :]]), results)
