"""A policy as a Python file: for NumPy alone, or as a Flax module."""

import json
import textwrap
from typing import Any

import numpy as np

from evojax_elm.core.describe import plain_numbers
from evojax_elm.export.plan import Plan
from evojax_elm.export.terms import Builder, Term

_TEMPLATES = {
    "add": "({} + {})",
    "subtract": "({} - {})",
    "multiply": "({} * {})",
    "divide": "({} / {})",
    "greater": "({} > {})",
    "negative": "(-{})",
    "matmul": "({} @ {})",
    "columns": "{}[..., {}]",
    "sigmoid": "np.exp(-np.logaddexp(0, -{}))",
    "softplus": "np.logaddexp(0, {})",
    "sort": "np.sort({0})",
    "shaped": "{}.reshape(x.shape[:-1] + {})",
    "argmax": "({}.argmax(-1) + {})",
} | {name: f"{{}}.{name}(-1, keepdims=True)" for name in ("prod", "max", "min")}


class _Source(Builder):
    def __init__(self, is_flax: bool) -> None:
        self.is_flax, self.arrays, self.lines = is_flax, dict[str, np.ndarray](), list[str]()

    def form_of(self, operation: str, *operands: Any) -> str:
        words = [each.form if isinstance(each, Term) else repr(each) for each in operands]
        if operation == "concatenate":
            text = "np.concatenate([" + ", ".join(["{}"] * len(words)) + "], -1)"
        elif operation == "matmul" and not isinstance(operands[1], Term):
            text = "({} @ np.array({}))"
        else:
            text = _TEMPLATES.get(operation, f"np.{operation}({', '.join(['{}'] * len(words))})")
        return (text.replace("np.", "jnp.") if self.is_flax else text).format(*words)

    def constant(self, name: str, array: Any, is_trained: bool = False) -> Term:
        if self.is_flax and is_trained and name.upper() not in self.arrays:
            self.lines.append(f'{name} = self.param("{name}", lambda _: jnp.array({name.upper()}))')
        self.arrays[name.upper()] = np.asarray(array, np.float32)
        return Term(self, name if self.is_flax and is_trained else name.upper())

    def let(self, name: str, term: Term) -> Term:
        self.lines.append(f"{name} = {_bare(term)}")
        return Term(self, name)


def numpy_source(plan: Plan) -> str:
    head, body, arrays = _parts(plan, is_flax=False)
    text = f"{head}import numpy as np\n\n{arrays}\n\n\n"
    if not plan.carry_size:
        return f"{text}def act(x):\n    x = np.asarray(x, float)\n{_indented(body, 1)}"
    return (
        f"{text}def initial_carry(*batch):\n    return np.zeros((*batch, {plan.carry_size}))\n\n\n"
        f"def step(carry, x):\n    x = np.asarray(x, float)\n{_indented(body, 1)}"
    )


def flax_source(plan: Plan) -> str:
    head, body, arrays = _parts(plan, is_flax=True)
    text = (
        f"{head}import flax.linen as nn\nimport jax.numpy as jnp\nimport numpy as np\n\n"
        f"{arrays}\n\n\n"
        'class Policy(nn.Module):\n    """`init` gives the evolved weights."""\n\n'
    )
    if plan.carry_size:
        text += (
            "    @nn.nowrap\n    def initialize_carry(self, key, input_shape):\n"
            f"        return jnp.zeros((*input_shape[:-1], {plan.carry_size}))\n\n"
        )
    arguments = f"{'carry, ' * bool(plan.carry_size)}x, choose=True"
    return f"{text}    @nn.compact\n    def __call__(self, {arguments}):\n{_indented(body, 2)}"


def _parts(plan: Plan, is_flax: bool) -> tuple[str, list[str], str]:
    m = _Source(is_flax)
    carry, _, action = plan.run(m, Term(m, "carry"), Term(m, "x"))
    answer = f"{_bare(action)} if choose else outputs" if is_flax else _bare(action)
    body = [*m.lines, f"return {answer}" if carry is None else f"return {carry.form}, {answer}"]
    # `ascii` makes a literal of any name, so none can become code.
    names = [f"{kind.upper()} = {getattr(plan.document, kind)!a}" for kind in ("inputs", "outputs")]
    arrays = [f"{name} = np.array({_literal(array)})" for name, array in m.arrays.items()]
    head = '"""An evolved network. The last axis of `x` holds the INPUTS, unscaled."""\n\n'
    return head, body, "\n".join([*names, "", *arrays])


def _literal(array: np.ndarray) -> str:
    rows = map(json.dumps, plain_numbers(array))
    return (
        "[\n" + "".join(f"    {row},\n" for row in rows) + "]"
        if array.ndim > 1
        else f"[{', '.join(rows)}]"
    )


def _bare(term: Term) -> str:
    """Without the brackets around the whole."""
    depths = np.cumsum([{"(": 1, ")": -1}.get(each, 0) for each in term.form])
    return str(term.form[1:-1] if depths[0] and depths[:-1].all() else term.form)


def _indented(lines: list[str], depth: int) -> str:
    return textwrap.indent("\n".join(lines), "    " * depth) + "\n"
