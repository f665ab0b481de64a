"""Operations on single numbers, of the kinds that a kernel computes as XLA does."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax import Array, lax

DTYPES = np.dtype("float32"), np.dtype("int32"), np.dtype("bool")

_ORDERED = "add sub mul neg abs max min lt le gt ge eq ne square select_n"
# By the kind of the last operand.
OPERATIONS = {
    "f": f"{_ORDERED} div sqrt rsqrt exp log sin cos tanh logistic round".split(),
    "i": f"{_ORDERED} convert_element_type".split(),
    "b": ["and", "or", "xor", "not", "eq", "ne", "select_n"],
}
# Enough to know the index of every turn of a loop with fixed bounds.
_FOLDED: dict[str, Callable[..., Any]] = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "lt": lambda a, b: a < b,
    "ge": lambda a, b: a >= b,
}


@dataclasses.dataclass(eq=False, slots=True)
class Scalar:
    """An input, a constant `value`, or the result of a primitive. Unknown if it is none of them."""

    dtype: Any
    value: Any = None
    name: str | None = None
    operands: tuple[Scalar, ...] = ()
    options: Any = None


def constant(value: Any, dtype: Any) -> Scalar:
    return Scalar(np.dtype(dtype), np.asarray(value).astype(dtype)[()])


def computed(name: str, *operands: Scalar, dtype: Any = None, **options: Any) -> Scalar:
    """The result has the last operand's dtype, unless given another."""
    last = operands[-1].dtype
    dtype = last if dtype is None else np.dtype(dtype)
    if name == "select_n" and operands[0].value is not None:
        return operands[1 + int(operands[0].value)]
    if last not in DTYPES or name not in OPERATIONS[last.kind]:
        return Scalar(dtype)
    if name in _FOLDED and last.kind == "i" and all(x.value is not None for x in operands):
        return constant(_FOLDED[name](*(int(x.value) for x in operands)), dtype)
    return Scalar(dtype, None, name, operands, options)


def converted(x: Scalar, dtype: Any, **options: Any) -> Scalar:
    if x.dtype == dtype or (x.value is not None and x.dtype.kind != "f"):
        return x if x.value is None else constant(x.value, dtype)
    if x.dtype == bool:
        return computed("select_n", x, constant(0, dtype), constant(1, dtype))
    if dtype == np.bool_:
        return computed("ne", x, constant(0, x.dtype), dtype=bool)
    return computed("convert_element_type", x, dtype=dtype, **options)


def needed_for(outputs: Sequence[Scalar]) -> list[Scalar]:
    """All that they depend on, each after its own operands."""
    ordered: dict[Scalar, None] = {}
    waiting = list(reversed(outputs))
    while waiting:
        if missing := [x for x in reversed(waiting[-1].operands) if x not in ordered]:
            waiting += missing
        else:
            ordered[waiting.pop()] = None
    return list(ordered)


def evaluated(
    scalars: Sequence[Scalar], inputs: dict[Scalar, Array], filled: Callable[[Any], Array]
) -> dict[Scalar, Array]:
    """Of scalars that `needed_for` has ordered. `filled` gives a constant to all lanes."""
    values, constants = dict(inputs), {}
    for x in scalars:
        if x.name:
            primitive = getattr(lax, f"{x.name}_p")
            values[x] = primitive.bind(*(values[each] for each in x.operands), **x.options)
        elif x.value is not None:
            if (bits := (x.dtype, x.value.tobytes())) not in constants:
                constants[bits] = filled(x.value)
            values[x] = constants[bits]
    return values
