"""The JSON form of a policy. docs/export.md describes it."""

import math
from typing import Annotated, Any, Literal, Self

import pydantic

from evojax_elm.core.settings import Finite, Size, Table
from evojax_elm.encodings.graph.functions import check_names

_Names = Annotated[list[str], pydantic.Field(min_length=1)]


class Normalisation(Table):
    mean: list[Finite]
    scale: list[Finite]


class Layer(Table):
    kernel: list[list[Finite]]
    bias: list[Finite]
    activation: str


class Choice(Table):
    kind: Literal["discrete"] = "discrete"
    first: int = 0


class Amounts(Table):
    kind: Literal["continuous"] = "continuous"
    shape: tuple[Size, ...]
    low: list[Finite] | None = None
    high: list[Finite] | None = None


class Document(Table):
    type: Literal["Policy"] = "Policy"
    format_version: Literal[1] = 1
    inputs: _Names
    outputs: _Names
    normalisation: Normalisation | None = None
    action: Choice | Amounts | None = None
    graph: dict[str, Any] | None = None
    layers: list[Layer] | None = None

    @pydantic.model_validator(mode="after")
    def _check_sizes(self) -> Self:
        if bool(self.graph) == bool(self.layers):
            raise ValueError("give either a graph or layers")
        for kind, names in (("inputs", self.inputs), ("outputs", self.outputs)):
            if len(set(names)) < len(names):
                raise ValueError(f"two {kind} have one name")
        size, outputs = len(self.inputs), len(self.outputs)
        sizes = [(size, len(each)) for _, each in self.normalisation or ()]
        for layer in self.layers or ():
            check_names((layer.activation,), ("sum",), None)
            sizes += [(size, len(layer.kernel)), *((len(layer.bias), len(x)) for x in layer.kernel)]
            size = len(layer.bias)
        if self.graph:
            sizes += [(size, self.graph.get("inputs", 0)), (outputs, self.graph.get("outputs", 0))]
        else:
            sizes.append((outputs, size))
        if isinstance(self.action, Amounts):
            bounds = (self.action.low, self.action.high)
            sizes += [(outputs, math.prod(self.action.shape))]
            sizes += [(outputs, len(side or ())) for side in bounds if any(bounds)]
        if any(wanted != found for wanted, found in sizes):
            raise ValueError("the sizes of its parts differ")
        return self
