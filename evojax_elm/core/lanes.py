"""Let code written for one individual run well when `vmap` lays many side by side, in lanes.

Under `vmap` a loop whose length differs between lanes masks its whole carry at every turn, and a
carry always gets the lanes on its first axis, where a CPU cannot vectorise over them.
"""

import bisect
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.custom_batching import custom_vmap
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from evojax_elm.core.trees import Tree, leading_size, materialise, select, take

# A batch should stay in a CPU's cache, and within a gigabyte on an accelerator.
_CPU_LANES, _CACHED_NUMBERS, _ACCELERATOR_NUMBERS = 256, 2**17, 2**28
VECTOR = 16  # Numbers in a CPU's widest register.
_LANES_A_VECTOR = 4  # So many that are left over take as long as a whole vector.
_FEWEST_IN_LANES = 64  # A smaller batch is of individuals that vectorise on their own.

Lanes = tuple[int, ...]
"""The sizes of the trailing axes that `vmap`s have added."""


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def batch_for(footprint: int) -> int:
    """How many individuals to take at once, if each needs `footprint` numbers of its own."""
    if not on_cpu():
        return max(_ACCELERATOR_NUMBERS // max(footprint, 1), 1)
    fitting = min(max(_CACHED_NUMBERS // max(footprint, 1), 1), _CPU_LANES)
    return 1 << fitting.bit_length() - 1


def footprint_for(batch: int) -> int:
    """The footprint of something of which so many should be taken at once."""
    return (_CACHED_NUMBERS if on_cpu() else _ACCELERATOR_NUMBERS) // batch


def computed_if(condition: Array, compute: Callable[[], Tree], other: Tree) -> Tree:
    """`compute()` or `other`. An accelerator would stall for a branch, so it computes anyway."""
    if on_cpu():
        return jax.lax.cond(condition, compute, lambda: other)
    return select(condition, compute(), other)


@custom_vmap
def across_lanes(value: Array) -> Array:
    """The largest integer or boolean over all the lanes: a loop bound that they can share.

    The result must not change what any lane computes, only how long the others wait for it.
    """
    return value


@across_lanes.def_vmap
def _across_lanes_batched(_: int, batched: list[bool], value: Array) -> tuple[Array, bool]:
    return across_lanes(value.max(0) if batched[0] else value), False


def store_lanes_last(tree: Tree) -> Tree:
    """The identity. Under `vmap`, it lays the arrays out as a `lanes_last` kernel reads them.

    XLA would otherwise transpose them again at every step of a rollout.
    """
    return jax.tree.map(lambda array: _store_p.bind(array, lanes=()), tree)


def _with_lanes(lanes: Lanes, size: int) -> tuple[Lanes, int]:
    """The lanes after one more `vmap`, and its negative axis. The longest stay last."""
    place = bisect.bisect(lanes, size)
    return (*lanes[:place], size, *lanes[place:]), place - len(lanes) - 1


def _store_batched(
    _: Any, arrays: tuple[Array], axes: tuple[int | None], *, lanes: Lanes
) -> tuple[Array, int | None]:
    (array,), (axis,) = arrays, axes
    if axis is None:
        return _store_p.bind(array, lanes=lanes), None
    lanes, new_axis = _with_lanes(lanes, array.shape[axis])
    array = materialise(jnp.moveaxis(array, axis, new_axis))
    return _store_p.bind(array, lanes=lanes), array.ndim + new_axis


# Only a primitive can say where its lanes are: `custom_vmap` always puts them first.
_store_p = Primitive("store_lanes_last")
_store_p.def_impl(lambda array, lanes: array)
_store_p.def_abstract_eval(lambda array, lanes: array)
mlir.register_lowering(_store_p, lambda _, array, lanes: [array])
ad.deflinear2(_store_p, lambda cotangent, _, lanes: [cotangent])
batching.fancy_primitive_batchers[_store_p] = _store_batched


def repeat(count: int, body: Callable[[Any], Any], carry: Tree) -> Tree:
    """Apply `body` `count` times. A `scan` would undo `store_lanes_last`, before jax 0.12."""
    return jax.lax.while_loop(
        lambda pair: pair[0] < count, lambda pair: (pair[0] + 1, body(pair[1])), (0, carry)
    )[1]


def lanes_last(kernel: Callable[..., Any], plain: Callable[..., Any]) -> Callable[..., Any]:
    """Run `kernel` with each `vmap`'s lanes on a new trailing axis of all its arguments.

    `kernel` must broadcast over trailing axes. Derivatives come from `plain`, which computes the
    same values without loops of varying length.
    """

    def batchable(lanes: Lanes, owned: list[tuple[bool, ...]]) -> Callable[..., Any]:
        """`owned` tells which of the lanes each leaf has."""

        # Axes of length 1 come last of all, or XLA would not see that two transposes cancel.
        @custom_vmap
        def function(*arguments: Any) -> Any:
            leaves, structure = jax.tree.flatten(arguments)
            lacking = [[at - len(own) for at, has in enumerate(own) if not has] for own in owned]
            return kernel(*jax.tree.unflatten(structure, map(jnp.expand_dims, leaves, lacking)))

        @function.def_vmap
        def batched(size: int, is_batched: list[Any], *arguments: Any) -> tuple[Any, Any]:
            more_lanes, axis = _with_lanes(lanes, size)
            place, (leaves, structure) = len(more_lanes) + axis, jax.tree.flatten(arguments)
            pairs = zip(owned, jax.tree.leaves(is_batched), strict=True)
            more_owned = [(*own[:place], has, *own[place:]) for own, has in pairs]

            def to_back(leaf: Array, own: tuple[bool, ...]) -> Array:
                return jnp.moveaxis(leaf, 0, -sum(own[place:])) if own[place] else leaf

            def to_front(leaf: Array) -> Array:
                leaf = jnp.moveaxis(leaf, axis, 0)
                return jnp.broadcast_to(leaf, (size, *leaf.shape[1:]))

            moved = jax.tree.unflatten(structure, map(to_back, leaves, more_owned))
            result = batchable(more_lanes, more_owned)(*moved)
            return jax.tree.map(to_front, result), jax.tree.map(lambda _: True, result)

        return function

    def unbatched(*arguments: Any) -> Any:
        return batchable((), [()] * len(jax.tree.leaves(arguments)))(*arguments)

    return with_derivatives_of(plain, unbatched)


def with_derivatives_of(plain: Callable[..., Any], fast: Callable[..., Any]) -> Callable[..., Any]:
    differentiable = jax.custom_jvp(lambda *arguments: fast(*arguments))
    differentiable.defjvp(lambda primals, tangents: jax.jvp(plain, primals, tangents))
    return differentiable


def map_in_place(function: Callable[[Array], Any], items: np.ndarray) -> Any:
    """As `lax.map`, which is a `scan`, for the reason that `repeat` has. It has no gradient."""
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
    pays = count % VECTOR >= _LANES_A_VECTOR and batch_size >= max(whole, _FEWEST_IN_LANES)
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


def part_of(items: Tree, start: Array, size: int) -> Tree:
    return jax.tree.map(lambda leaf: jax.lax.dynamic_slice_in_dim(leaf, start, size), items)


def joined(results: Tree, count: int, parts: int) -> Tree:
    """The results of `equal_parts`, which lie end to end, without those that came twice."""
    size, overlap = leading_size(results) // parts, leading_size(results) - count
    if not overlap:
        return results
    return jax.tree.map(lambda x: jnp.concatenate([x[:-size], x[overlap - size :]]), results)
