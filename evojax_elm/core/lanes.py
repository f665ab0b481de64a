"""Let code written for one individual run well when `vmap` lays many side by side, in lanes.

Under `vmap` a loop whose length differs between lanes masks its whole carry at every turn, and a
carry always gets the lanes on its first axis, where a CPU cannot vectorise over them.
"""

import bisect
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_batching import custom_vmap
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from evojax_elm.core.trees import materialise, select

Lanes = tuple[int, ...]
"""The sizes of the trailing axes that `vmap`s have added."""


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def computed_if[Tree](condition: Array, compute: Callable[[], Tree], other: Tree) -> Tree:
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


def store_lanes_last[Tree](tree: Tree) -> Tree:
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


def repeat[Tree](count: int, body: Callable[[Any], Any], carry: Tree) -> Tree:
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
            return kernel(
                *jax.tree.unflatten(structure, map(jnp.expand_dims, leaves, lacking, strict=True))
            )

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

            moved = jax.tree.unflatten(structure, map(to_back, leaves, more_owned, strict=True))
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
