"""Run someone else's function with some of its operations done another way."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax.extend.core import JaxprEqn, Literal

Rule = Callable[[JaxprEqn, list[Any]], list[Any] | None]
"""An operation and its operands to its results, or to None to leave it as it is."""


def replayed(
    function: Callable[..., Any],
    arguments: tuple[Any, ...],
    rule: Rule,
    stand_ins: Sequence[Any] | None = None,
    plain: Callable[[Any], Any] = lambda value: value,
) -> Any:
    """`function(*arguments)` under `rule`, which sees into `jit` but not into loops or branches.

    Args:
        stand_ins: What to use for the arguments' leaves, which then only give shapes.
        plain: Makes an array of a stand-in, where the rule does not take it.
    """

    def run(trace: Any, inputs: Sequence[Any]) -> list[Any]:
        program = trace.jaxpr
        values = dict(zip(program.constvars, trace.consts, strict=True))
        values.update(zip(program.invars, inputs, strict=True))

        def read(name: Any) -> Any:
            return name.val if isinstance(name, Literal) else values[name]

        for equation in program.eqns:
            operands = list(map(read, equation.invars))
            with equation.ctx.manager:
                results = rule(equation, operands) or usual(equation, operands)
            values.update(zip(equation.outvars, results, strict=True))
        return list(map(read, program.outvars))

    def usual(equation: JaxprEqn, operands: list[Any]) -> list[Any]:
        primitive = equation.primitive
        if primitive.name == "jit":
            return run(equation.params["jaxpr"], operands)
        result = primitive.bind(*map(plain, operands), **primitive.get_bind_params(equation.params))
        return result if primitive.multiple_results else [result]

    trace, result = jax.make_jaxpr(function, return_shape=True)(*arguments)
    outputs = run(trace, jax.tree.leaves(arguments) if stand_ins is None else stand_ins)
    return jax.tree.unflatten(jax.tree.structure(result), map(plain, outputs))
