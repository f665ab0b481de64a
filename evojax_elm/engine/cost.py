"""A rough count of the work in a traced function. Unlike a timing, it is the same each time."""

import functools
import math
from typing import Any

from jax.extend.core import jaxprs_in_params

# A rollout is one loop within another, which makes this some hundreds of steps.
_TURNS_OF_A_WHILE = 20
_PRODUCTS_AN_OPERATION = 2
_FREE = ("broadcast_in_dim", "reshape", "squeeze", "convert_element_type", "optimization_barrier")


@functools.lru_cache(256)
def operations(jaxpr: Any) -> float:
    """How many numbers it computes. A core gets through about 10¹⁰ a second."""
    return sum(map(_operations_of, jaxpr.eqns))


def _operations_of(equation: Any) -> float:
    name, options = equation.primitive.name, equation.params
    if inner := [operations.__wrapped__(each) for each in jaxprs_in_params(options)]:
        return sum(inner) * (_TURNS_OF_A_WHILE if name == "while" else options.get("length", 1))
    size = sum(getattr(each.aval, "size", 0) for each in equation.outvars)
    if name == "dot_general":
        summed = options["dimension_numbers"][0][0]
        terms = math.prod(equation.invars[0].aval.shape[axis] for axis in summed)
        return size * terms / _PRODUCTS_AN_OPERATION
    return 0 if name in _FREE else size
