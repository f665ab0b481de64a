"""Take a traced function apart into scalars. Each of its arrays becomes a NumPy array of them.

What has no rule here gives unknown scalars, which only matter if a result depends on them.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.core import Literal

from evojax_elm.core.kernel.scalars import DTYPES, OPERATIONS, Scalar, computed, constant, converted
from evojax_elm.core.trees import is_traced

_LARGEST_ARRAY, _LONGEST_LOOP = 4096, 64
_CALLS = {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr", "custom_vmap_call": "call"}
_IDENTITIES = ("optimization_barrier", "stop_gradient", "store_lanes_last", "copy")
_REDUCTIONS = {"sum": "add", "prod": "mul", "max": "max", "min": "min", "and": "and", "or": "or"}


def unknown(like: Any) -> np.ndarray:
    return _array([Scalar(like.dtype) for _ in range(math.prod(like.shape))], like.shape)


def unrolled(trace: Any, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The results of a trace, from its constants and then its arguments; or just the arguments."""
    program = trace.jaxpr
    names = [*program.constvars, *program.invars]
    given = [*map(_constants, trace.consts[: len(names) - len(inputs)]), *inputs]
    values = dict(zip(names, given, strict=True))

    def read(name: Any) -> np.ndarray:
        return _constants(name.val, name.aval) if isinstance(name, Literal) else values[name]

    for equation in program.eqns:
        likes = [name.aval for name in (*equation.invars, *equation.outvars)]
        if not all(0 < like.size <= _LARGEST_ARRAY for like in likes):
            results = None
        else:
            results = _results(equation, list(map(read, equation.invars)))
        if results is None:
            results = [_all_unknown(name.aval) for name in equation.outvars]
        results = results if isinstance(results, list) else [results]
        values.update(zip(equation.outvars, map(np.asarray, results), strict=True))
    return list(map(read, program.outvars))


def _results(equation: Any, operands: list[np.ndarray]) -> Any:
    name, options = equation.primitive.name, equation.params
    if name in _IDENTITIES:
        return operands
    if name in _CALLS:
        return unrolled(options[_CALLS[name]], operands)
    if name == "scan":
        return _looped(equation, operands)
    if name == "cond" and not options.get("branches_platforms"):
        branches = [unrolled(branch, operands[1:]) for branch in options["branches"]]
        return [_chosen(operands[0].item(), each) for each in zip(*branches, strict=True)]
    if not equation.outvars:
        return []
    like = equation.outvars[0].aval
    if name == "convert_element_type":
        return _each(functools.partial(converted, dtype=like.dtype, **options), *operands)
    if name == "select_n":
        return _each(lambda index, *cases: _chosen(index, cases), *operands)
    if any(name in names for names in OPERATIONS.values()):
        return _each(functools.partial(computed, name, dtype=like.dtype, **options), *operands)
    if combine := _REDUCTIONS.get(name.removeprefix("reduce_")):
        return _reduced(combine, operands[0], options["axes"])
    same = name in _RULES and all(x.aval.dtype == like.dtype for x in equation.invars[:1])
    return _RULES[name](like, *operands, **options) if same else None


def _looped(equation: Any, operands: list[np.ndarray]) -> list[np.ndarray] | None:
    """A `scan` that has only a carry, as `fori_loop` makes."""
    body, length = equation.params["jaxpr"], equation.params["length"]
    outer = [name.aval.shape for name in (*equation.invars, *equation.outvars)]
    if length > _LONGEST_LOOP or outer != [x.shape for x in (*body.in_avals, *body.out_avals)]:
        return None
    fixed = len(operands) - len(equation.outvars)
    carry = operands[fixed:]
    for _ in range(length):
        carry = unrolled(body, operands[:fixed] + carry)
    return carry


def _chosen(index: Scalar, cases: Sequence[Any]) -> Any:
    """`cases[index]`, or the nearest if there is none."""
    if index.value is not None:
        return cases[min(max(int(index.value), 0), len(cases) - 1)]
    chosen = cases[0]
    for number, case in enumerate(cases[1:], 1):
        least = constant(number, index.dtype)
        reached = index if index.dtype == bool else computed("ge", index, least, dtype=bool)
        chosen = _each(functools.partial(computed, "select_n", reached), chosen, case)
    return chosen


def _reduced(name: str, x: np.ndarray, axes: Sequence[int]) -> Any:
    rows = np.moveaxis(x, axes, range(len(axes)))
    rows = rows.reshape(-1, *rows.shape[len(axes) :])
    return functools.reduce(functools.partial(_each, functools.partial(computed, name)), rows)


def _product(like: Any, a: np.ndarray, b: np.ndarray, dimension_numbers: Any, **_: Any) -> Any:
    summed, batched = dimension_numbers
    if batched[0] or len(summed[0]) != 1 or b.flat[0].dtype != like.dtype:
        return None
    a, b = np.moveaxis(a, summed[0], 0), np.moveaxis(b, summed[1], 0)
    terms = a.reshape(len(a), -1, 1), b.reshape(len(b), 1, -1)
    return _reduced("add", _each(functools.partial(computed, "mul"), *terms), [0]).reshape(
        like.shape
    )


def _power(_: Any, x: np.ndarray, y: int) -> Any:
    return _reduced("mul", np.stack([x] * y), [0]) if 0 < y <= _LONGEST_LOOP else None


def _clamped(low: Scalar, x: Scalar, high: Scalar) -> Scalar:
    return computed("min", computed("max", x, low), high)


def _broadcast(like: Any, x: np.ndarray, broadcast_dimensions: Any, **_: Any) -> np.ndarray:
    new_axes = tuple(axis for axis in range(like.ndim) if axis not in broadcast_dimensions)
    ordered = x.transpose(np.argsort(broadcast_dimensions))
    return np.broadcast_to(np.expand_dims(ordered, new_axes), like.shape)


def _slice(_: Any, x: np.ndarray, start_indices: Any, limit_indices: Any, strides: Any) -> Any:
    return x[tuple(map(slice, start_indices, limit_indices, strides or [1] * x.ndim, strict=True))]


def _dynamic_slice(like: Any, x: np.ndarray, *starts: np.ndarray, **_: Any) -> np.ndarray:
    for axis, (start, size) in enumerate(zip(starts, like.shape, strict=True)):
        places = range(x.shape[axis] - size + 1)
        x = _chosen(start.item(), [x.take(range(at, at + size), axis) for at in places])
    return x


_RULES: dict[str, Callable[..., Any]] = {
    "broadcast_in_dim": _broadcast,
    "clamp": lambda _, low, x, high: _each(_clamped, low, x, high),
    "concatenate": lambda _, *parts, dimension: np.concatenate(parts, dimension),
    "dot_general": _product,
    "dynamic_slice": _dynamic_slice,
    "integer_pow": _power,
    "iota": lambda like, dimension, **_: _constants(np.indices(like.shape)[dimension], like),
    "reshape": lambda like, x, dimensions, **_: None if dimensions else x.reshape(like.shape),
    "rev": lambda _, x, dimensions: np.flip(x, dimensions),
    "slice": _slice,
    "split": lambda _, x, sizes, axis: np.split(x, np.cumsum(sizes)[:-1], axis),
    "squeeze": lambda like, x, **_: x.reshape(like.shape),
    "stack": lambda _, *parts, axis: np.stack(parts, axis),
    "transpose": lambda _, x, permutation: x.transpose(permutation),
    "unstack": lambda _, x, axis: list(np.moveaxis(x, axis, 0)),
}


def _each(function: Callable[..., Scalar], *arrays: Any) -> Any:
    return np.frompyfunc(function, len(arrays), 1)(*arrays)


def _array(scalars: list[Scalar], shape: tuple[int, ...]) -> np.ndarray:
    return np.array(scalars, object).reshape(shape)


def _all_unknown(like: Any) -> np.ndarray:
    return np.broadcast_to(_array([Scalar(like.dtype)], ()), like.shape)


def _constants(value: Any, like: Any = None) -> np.ndarray:
    like = jax.typeof(value) if like is None else like
    if like.dtype not in DTYPES or like.size > _LARGEST_ARRAY or is_traced(value):
        return _all_unknown(like)
    return _array([constant(x, like.dtype) for x in np.ravel(value)], like.shape)
