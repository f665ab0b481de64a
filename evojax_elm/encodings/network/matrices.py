"""Run any function with some of its weight matrices held in another form.

The function is traced as usual, and its trace is replayed. A product with such a matrix goes to
the matrix's own method. Any other use gets the plain array, so the result is always right.
"""

import abc
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.replay import replayed
from evojax_elm.core.struct import Struct, static


class Matrix(Struct, abc.ABC):
    """Stands for a two-dimensional array."""

    @abc.abstractmethod
    def plain(self) -> Array:
        """The array."""

    @abc.abstractmethod
    def times(self, x: Array, transposed: bool) -> Array:
        """`x @ matrix`, or `x @ matrix.T`."""


def call_with_matrices(function: Callable[..., Any], *arguments: Any) -> Any:
    """`function(*arguments)`, where a `Matrix` may stand in place of any leaf."""
    leaves, structure = jax.tree.flatten(arguments, is_leaf=lambda leaf: isinstance(leaf, Matrix))
    shapes = [jax.eval_shape(type(x).plain, x) if isinstance(x, Matrix) else x for x in leaves]
    uses = [_Use(x, False) if isinstance(x, Matrix) else x for x in leaves]
    return replayed(function, jax.tree.unflatten(structure, shapes), _shortcut, uses, _plain)


def only_multiplied(function: Callable[..., Any], parameters: Any, *rest: Any) -> list[bool]:
    """For each leaf of `parameters`: is it a matrix that `function` only takes products with?"""
    leaves, structure = jax.tree.flatten(parameters)
    needed_plain: set[int] = set()

    def dry_run(leaves: list[Array], rest: Any) -> Any:
        uses = [
            _Use(_Probe(array=leaf, note=lambda i=i: needed_plain.add(i)), False)  # type: ignore[misc]
            if leaf.ndim == 2
            else leaf
            for i, leaf in enumerate(leaves)
        ]
        arguments = jax.tree.unflatten(structure, leaves), *rest
        return replayed(function, arguments, _shortcut, uses + jax.tree.leaves(rest), _plain)

    jax.eval_shape(dry_run, leaves, rest)
    return [leaf.ndim == 2 and i not in needed_plain for i, leaf in enumerate(leaves)]


class _Probe(Matrix):
    array: Array
    note: Callable[[], None] = static()

    def plain(self) -> Array:
        self.note()
        return self.array

    def times(self, x: Array, transposed: bool) -> Array:
        return x @ (self.array.T if transposed else self.array)


class _Use(NamedTuple):
    matrix: Matrix
    transposed: bool


def _plain(value: Any) -> Any:
    if not isinstance(value, _Use):
        return value
    return value.matrix.plain().T if value.transposed else value.matrix.plain()


def _shortcut(equation: Any, operands: list[Any]) -> list[Any] | None:
    """The results of an operation that needs no plain array, or None."""
    sides = [side for side, operand in enumerate(operands) if isinstance(operand, _Use)]
    if not sides:
        return None
    name, options, side = equation.primitive.name, equation.params, sides[-1]
    matrix, transposed = operands[side]
    if name == "transpose":
        return [_Use(matrix, transposed != (tuple(options["permutation"]) == (1, 0)))]
    if name != "dot_general":
        return None
    summed, batched = options["dimension_numbers"]
    if len(summed[side]) != 1 or len(batched[side]):
        return None
    x = jnp.moveaxis(_plain(operands[1 - side]), summed[1 - side][0], -1)
    product = matrix.times(x, transposed != (summed[side][0] == 1))
    product = product if side else jnp.moveaxis(product, -1, 0)
    return [product.astype(equation.outvars[0].aval.dtype)]
