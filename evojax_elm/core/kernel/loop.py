"""Choosing between XLA's loop, which launches several kernels a turn on a GPU, and one kernel."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.kernel import mosaic
from evojax_elm.core.kernel.scalars import DTYPES, Scalar, needed_for
from evojax_elm.core.kernel.unrolling import unknown, unrolled
from evojax_elm.core.lanes import across_lanes, lanes_last, repeat
from evojax_elm.core.trees import total_size

# Whether any lane still runs is asked only this often: on an accelerator, asking stalls the loop.
_TURNS_A_CHECK = 10
# Past these, compiling takes longer than the kernel saves in a usual run.
_MOST_NUMBERS, _MOST_OPERATIONS = 4096, 8000


def repeat_while[Tree](
    unfinished: Callable[[Tree], Array], turn: Callable[[Tree], Tree], carry: Tree
) -> Tree:
    """Take turns until all lanes have finished, and maybe a few more, which must do no harm."""
    if not mosaic.runs_here():
        return _in_xla(unfinished, turn, carry)
    leaves, structure = jax.tree.flatten(carry)

    def checked_turn(leaves: list[Array]) -> list[Array]:
        after = turn(jax.tree.unflatten(structure, leaves))
        return [*jax.tree.leaves(after), unfinished(after)]

    trace = jax.make_jaxpr(checked_turn)(leaves)
    if (program := _program(trace)) is None:
        return _in_xla(unfinished, turn, carry)

    def plain(fixed: list[Array], leaves: list[Array]) -> list[Array]:
        def replayed(leaves: list[Array]) -> list[Array]:
            return jax.core.eval_jaxpr(trace.jaxpr, fixed, *leaves[:-1])

        return _in_xla(lambda leaves: leaves[-1], replayed, [*leaves, jnp.asarray(True)])[:-1]

    kernel = lanes_last(functools.partial(mosaic.run, program, _TURNS_A_CHECK), plain)
    given = list(trace.consts), leaves
    return jax.tree.unflatten(
        structure, jax.lax.platform_dependent(*given, cuda=kernel, default=plain)
    )


def _in_xla[Tree](
    unfinished: Callable[[Tree], Array], turn: Callable[[Tree], Tree], carry: Tree
) -> Tree:
    return jax.lax.while_loop(
        lambda carry: across_lanes(unfinished(carry)),
        functools.partial(repeat, _TURNS_A_CHECK, turn),
        carry,
    )


def _program(trace: Any) -> mosaic.Program | None:
    """The turn in scalars, if it is small, and made of nothing that a kernel lacks."""
    fixed, carried = list(map(jax.typeof, trace.consts)), trace.in_avals
    kept = [(x.shape, x.dtype) for x in carried] == [
        (x.shape, x.dtype) for x in trace.out_avals[:-1]
    ]
    if trace.effects or not kept or total_size((fixed, carried)) > _MOST_NUMBERS:
        return None
    inputs = [unknown(like) for like in (*fixed, *carried)]
    outputs = [x for array in unrolled(trace, inputs) for x in array.flat]
    scalars, given = needed_for(outputs), {x for array in inputs for x in array.flat}

    def is_known(x: Scalar) -> bool:
        return x.dtype in DTYPES and bool(x.name or x.value is not None or x in given)

    if sum(bool(x.name) for x in scalars) > _MOST_OPERATIONS or not all(map(is_known, scalars)):
        return None
    return mosaic.Program(inputs[: len(fixed)], inputs[len(fixed) :], scalars, outputs)
