"""A policy as SymPy equations, one for each node, and as LaTeX."""

import collections
import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from evojax_elm.core.describe import plain_numbers
from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.extras import require
from evojax_elm.export.plan import Plan
from evojax_elm.export.terms import Builder, Term

_MOST_CONNECTIONS = 2000
_IN_LATEX = {sign: f"\\{sign}" for sign in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
}


class _Equations(Builder):
    """A term's form is an array of expressions."""

    def __init__(self) -> None:
        self.sympy = sympy = require("sympy", "export")
        self.equations, self.counts = list[Any](), collections.Counter[str]()
        self.functions: dict[str, Callable[..., Any]] = {
            "add": operator.add,
            "subtract": operator.sub,
            "multiply": operator.mul,
            "divide": operator.truediv,
            "negative": operator.neg,
            "greater": operator.gt,
            "abs": sympy.Abs,
            # Comparing their arguments would take SymPy far longer than all the rest.
            "maximum": functools.partial(sympy.Max, evaluate=False),
            "minimum": functools.partial(sympy.Min, evaluate=False),
            "expm1": lambda z: sympy.exp(z) - 1,
            "sigmoid": lambda z: 1 / (1 + sympy.exp(-z, evaluate=False)),
            "softplus": lambda z: sympy.log(1 + sympy.exp(z, evaluate=False)),
            "where": lambda test, yes, no: sympy.Piecewise((yes, test), (no, True)),
        }

    def form_of(self, operation: str, *operands: Any) -> Any:
        if operation in ("columns", "shaped", "argmax", "sort"):
            return self._arranged(operation, operands[0].form, operands[1])
        x, *rest = (
            each.form if isinstance(each, Term) else self._numbers(each) for each in operands
        )
        match operation:
            case "matmul":
                return x @ rest[0]
            case "concatenate":
                return np.concatenate([x, *rest])
            case "prod":
                return np.prod(x, keepdims=True)
            case "max" | "min":
                return np.array([self.functions[f"{operation}imum"](*x)], object)
        function = self.functions.get(operation) or getattr(self.sympy, operation)
        return np.frompyfunc(function, len(operands), 1)(x, *rest)

    def let(self, name: str, term: Term) -> Term:
        if name not in ("z", "terms", "new_carry", "outputs"):
            return Term(self, self.named("u" if name == "x" else "h", term.form))
        return term

    def named(self, letter: str, expressions: Any) -> np.ndarray:
        symbols = self.symbols(letter, len(expressions))
        self.equations += map(
            functools.partial(self.sympy.Eq, evaluate=False), symbols, expressions, strict=True
        )
        return symbols

    def symbols(self, letter: str, count: int) -> np.ndarray:
        first, self.counts[letter] = self.counts[letter], self.counts[letter] + count
        names = (f"{letter}_{first + number}" for number in range(count))
        return np.array([self.sympy.Symbol(name, real=True) for name in names], object)

    def _arranged(self, operation: str, x: np.ndarray, argument: Any) -> np.ndarray:
        if operation == "columns":
            return x[argument]
        if operation == "argmax":
            cases = [
                (argument + at, self.sympy.And(*(each >= other for other in x[at + 1 :])))
                for at, each in enumerate(x)
            ]
            return np.array([self.sympy.Piecewise(*cases)], object)
        if operation == "sort":  # By exchanges of neighbours, each of which gets a name.
            x = x.copy()
            for at in (at for turn in range(len(x)) for at in range(turn % 2, len(x) - 1, 2)):
                pair = [self.functions[name](*x[at : at + 2]) for name in ("minimum", "maximum")]
                x[at : at + 2] = self.named("s", pair)
        return x

    def _numbers(self, value: Any) -> Any:
        def number(each: float) -> Any:
            return self.sympy.Integer(each) if each == round(each) else self.sympy.Float(each)

        plain = plain_numbers(np.float32(value)) if isinstance(value, np.ndarray) else value
        return np.frompyfunc(number, 1, 1)(np.array(plain, object))


def equations(plan: Plan) -> list[Any]:
    """In order of evaluation, from inputs `x_i` and any carry `c_i` to outputs `y_i`.

    Then come any action `a_i`, and the new carry `d_i`.
    """
    if plan.connections > _MOST_CONNECTIONS:
        raise ConfigurationError(
            f"a formula holds up to {_MOST_CONNECTIONS:,} connections, and the network has "
            f"{plan.connections:,}; choose another format"
        )
    m = _Equations()
    given = m.symbols("c", plan.carry_size), m.symbols("x", len(plan.document.inputs))
    carry, outputs, action = plan.run(m, *(Term(m, each) for each in given))
    m.named("y", outputs.form)
    for letter, term in (("a", action if plan.document.action else None), ("d", carry)):
        if term is not None:
            m.named(letter, term.form)
    return _without_aliases(m.equations)


def _without_aliases(found: list[Any]) -> list[Any]:
    """An output that is merely a node's value takes that node's place."""
    names = {
        x.rhs: x.lhs for x in found if x.rhs.is_Symbol and x.lhs.name[0] + x.rhs.name[0] == "yh"
    }
    sympy = require("sympy", "export")
    with sympy.evaluate(False):
        return [x.xreplace(names) for x in found if names.get(x.rhs) != x.lhs]


def latex(plan: Plan) -> str:
    """For the amsmath package."""
    sympy, document = require("sympy", "export"), plan.document
    lines = [
        rf"{letter}_{{{number}}} &\colon \text{{{_escaped(name)}}}"
        for letter, names in (("x", document.inputs), ("y", document.outputs))
        for number, name in enumerate(names)
        if name != f"{letter}{number}"
    ]
    lines += [f"{sympy.latex(x.lhs)} &= {sympy.latex(x.rhs)}" for x in equations(plan)]
    return "\\begin{align*}\n" + " \\\\\n".join(lines) + "\n\\end{align*}\n"


def _escaped(name: str) -> str:
    return "".join(_IN_LATEX.get(each, each) if each.isprintable() else " " for each in name)
