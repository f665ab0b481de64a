"""The kernel, in Pallas's Mosaic GPU. A thread is a lane, and keeps its numbers in registers."""

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.core.kernel.scalars import Scalar, evaluated
from evojax_elm.core.trees import cut

_BLOCK = 128


class Program(NamedTuple):
    """One turn of a loop."""

    fixed: list[np.ndarray]  # Of scalars, as is the carry.
    carry: list[np.ndarray]
    scalars: list[Scalar]  # In the order to compute them.
    outputs: list[Scalar]  # The new carry, and then whether to go on.


def runs_here() -> bool:
    """Only on Hopper, where it has been checked against XLA."""
    return getattr(jax.local_devices()[0], "compute_capability", None) == "9.0"


def run(program: Program, turns: int, fixed: list[Array], carry: list[Array]) -> list[Array]:
    """The last carry, from arrays that may have lanes on trailing axes."""
    pairs = list(zip((*program.fixed, *program.carry), (*fixed, *carry), strict=True))
    lanes = jnp.broadcast_shapes(*(array.shape[own.ndim :] for own, array in pairs))
    count, needed = math.prod(lanes), set(program.scalars)
    pairs = [pair for pair in pairs[: len(fixed)] if needed & set(pair[0].flat)] + pairs[
        len(fixed) :
    ]
    table = jnp.concatenate(
        [
            jnp.broadcast_to(_words(array), own.shape + lanes).reshape(own.size, count)
            for own, array in pairs
        ]
    )
    table = jnp.pad(table, ((0, 0), (0, -count % _BLOCK)), mode="edge")
    rows = [x for own, _ in pairs for x in own.flat]
    last = _launched(program, turns, rows, table)[:, :count]
    parts = cut(last.ravel(), [own.shape + lanes for own in program.carry])
    return [_typed(words, like.dtype) for words, like in zip(parts, carry, strict=True)]


def _launched(program: Program, turns: int, rows: list[Scalar], table: Array) -> Array:
    """`table` has a row for each input, of which the carry's are the last."""
    # Importing these takes a second.
    from jax.experimental import pallas as pl
    from jax.experimental.pallas import mosaic_gpu as gpu

    layout = gpu.Layout.WG_STRIDED((_BLOCK,), vec_size=1)
    carried = [x for array in program.carry for x in array.flat]
    needed = {*program.scalars, *carried}

    def filled(value: Any) -> Array:
        # Without a layout, a choice between two constant integers would come out unsigned.
        return gpu.layout_cast(jnp.full(_BLOCK, value), layout)

    def whole_loop(given: Any, last: Any) -> None:
        own = pl.ds(jax.lax.axis_index("block") * _BLOCK, _BLOCK)
        inputs = {
            x: _typed(gpu.load(given.at[row, own], layout=layout, optimized=False), x.dtype)
            for row, x in enumerate(rows)
            if x in needed
        }

        def turn(_: Array, carry: list[Array]) -> list[Array]:
            now = inputs | dict(zip(carried, carry[:-1], strict=True))
            values = evaluated(program.scalars, now, filled)
            return [values[x] for x in program.outputs]

        carry = jax.lax.while_loop(
            lambda carry: _words(carry[-1]).max() != 0,
            functools.partial(jax.lax.fori_loop, 0, turns, turn),
            [*(inputs[x] for x in carried), filled(True)],
        )
        for row, value in enumerate(carry[:-1]):
            last[row, own] = _words(value)

    return gpu.kernel(
        whole_loop,
        out_type=jax.ShapeDtypeStruct((len(carried), table.shape[1]), jnp.int32),
        grid=(table.shape[1] // _BLOCK,),
        grid_names=("block",),
        # The other semantics would search for a layout for each of thousands of operations.
        compiler_params=gpu.CompilerParams(lowering_semantics=gpu.LoweringSemantics.Lane),
    )(table)


def _words(x: Array) -> Array:
    if x.dtype == bool:
        return x.astype(jnp.int32)
    return jax.lax.bitcast_convert_type(x, jnp.int32)


def _typed(words: Array, dtype: Any) -> Array:
    return words != 0 if dtype == np.bool_ else jax.lax.bitcast_convert_type(words, dtype)
