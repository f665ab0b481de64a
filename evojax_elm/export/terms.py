"""Operations that build a description of themselves: source code, an ONNX graph, a formula."""

import abc
import functools
from collections.abc import Callable
from typing import Any


def _operator(name: str, is_reflected: bool = False) -> Callable[..., Term]:
    def apply(term: Term, *others: Any) -> Term:
        return term.builder.apply(name, *((*others, term) if is_reflected else (term, *others)))

    return apply


class Term:
    """Stands for an array whose last axis is the nodes'. `form` is its builder's own."""

    __array_ufunc__ = None  # So that `array * term` comes here.

    def __init__(self, builder: Builder, form: Any) -> None:
        self.builder, self.form = builder, form

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __rtruediv__ = _operator("divide", True)
    __gt__, __neg__ = _operator("greater"), _operator("negative")


class Builder(abc.ABC):
    """The namespace `m` of activations, aggregations and plans.

    Besides element-wise functions it has `matmul`, `concatenate(*parts)`, `columns(x, indices)`,
    `sort(x, count)`, `shaped(x, shape)`, `argmax(x, first)`, and `prod`, `max` and `min`, which
    keep their axis.
    """

    def __getattr__(self, name: str) -> Callable[..., Term]:
        if name.startswith("_"):
            raise AttributeError(name)
        return functools.partial(self.apply, name)

    def apply(self, operation: str, *operands: Any) -> Term:
        return Term(self, self.form_of(operation, *operands))

    @abc.abstractmethod
    def form_of(self, operation: str, *operands: Any) -> Any:
        """Operands are terms, or plain numbers, lists and arrays."""

    def constant(self, name: str, array: Any, is_trained: bool = False) -> Any:
        return array

    def let(self, name: str, term: Term) -> Term:
        """Name a value that is used more than once."""
        return term
