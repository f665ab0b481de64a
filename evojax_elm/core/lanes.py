"""Let code written for one individual run well when `vmap` lays many side by side, in lanes.

Under `vmap` a loop whose length differs between lanes masks its whole carry at every turn, and a
carry always gets the lanes on its first axis, where a CPU cannot vectorise over them.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_batching import custom_vmap
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from evojax_elm.core.trees import Tree, materialise


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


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
    return jax.tree.map(_store_p.bind, tree)


def _store_batched(_: Any, arrays: tuple[Array], axes: tuple[int | None]) -> tuple[Array, Any]:
    (array,), (axis,) = arrays, axes
    if axis is None:
        return _store_p.bind(array), None
    return _store_p.bind(materialise(jnp.moveaxis(array, axis, -1))), array.ndim - 1


# Only a primitive can say where its lanes are: `custom_vmap` always puts them first.
_store_p = Primitive("store_lanes_last")
_store_p.def_impl(lambda array: array)
_store_p.def_abstract_eval(lambda array: array)
mlir.register_lowering(_store_p, lambda _, array: [array])
ad.deflinear2(_store_p, lambda cotangent, _: [cotangent])
batching.fancy_primitive_batchers[_store_p] = _store_batched


def repeat(count: int, body: Callable[[Any], Any], carry: Tree) -> Tree:
    """Apply `body` `count` times. A `scan` would undo `store_lanes_last`, before jax 0.12."""
    return jax.lax.while_loop(
        lambda pair: pair[0] < count, lambda pair: (pair[0] + 1, body(pair[1])), (0, carry)
    )[1]


def lanes_last(kernel: Callable[..., Any], plain: Callable[..., Any]) -> Callable[..., Any]:
    """Run `kernel` with each `vmap`'s lanes on a new last axis of all its arguments.

    `kernel` must broadcast over trailing axes. Derivatives come from `plain`, which computes the
    same values without loops of varying length.
    """
    batchable = custom_vmap(kernel)

    @batchable.def_vmap
    def batched(size: int, is_batched: list[Any], *arguments: Any) -> tuple[Any, Any]:
        def to_last(leaf: Array, has_lanes: bool) -> Array:
            return jnp.moveaxis(leaf, 0, -1) if has_lanes else leaf[..., None]

        def to_first(leaf: Array) -> Array:
            return jnp.moveaxis(jnp.broadcast_to(leaf, (*leaf.shape[:-1], size)), -1, 0)

        result = batchable(*jax.tree.map(to_last, arguments, tuple(is_batched)))
        return jax.tree.map(to_first, result), jax.tree.map(lambda _: True, result)

    differentiable = jax.custom_jvp(lambda *arguments: batchable(*arguments))
    differentiable.defjvp(lambda primals, tangents: jax.jvp(plain, primals, tangents))
    return differentiable


def map_in_batches(function: Callable[[Any], Any], items: Any, batch_size: int) -> Any:
    """Apply a batched `function` to equal batches of at most `batch_size` items, one at a time.

    Unlike `lax.map`, it fills the last batch with repeats, and so compiles `function` only once.
    """
    count = len(jax.tree.leaves(items)[0])
    batches = -(-count // batch_size)
    if batches <= 1:
        return function(items)
    size = -(-count // batches)

    def one_batch(start: Array) -> Any:
        return function(jax.tree.map(lambda x: jax.lax.dynamic_slice_in_dim(x, start, size), items))

    # The last batch overlaps the one before it, so nothing is copied to pad the items.
    starts = jnp.minimum(jnp.arange(batches) * size, count - size)
    overlap = batches * size - count

    def join(leaf: Array) -> Array:
        flat = leaf.reshape(batches * size, *leaf.shape[2:])
        return jnp.concatenate([flat[:-size], flat[overlap - size :]]) if overlap else flat

    return jax.tree.map(join, jax.lax.map(one_batch, starts))
