"""A policy as an ONNX model."""

import json
from typing import Any

import numpy as np

from evojax_elm.core.extras import require
from evojax_elm.export.plan import Plan
from evojax_elm.export.terms import Builder, Term

_OPSET, _IR_VERSION = 17, 8
_NAMES = {
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "negative": "Neg",
    "matmul": "MatMul",
    "maximum": "Max",
    "minimum": "Min",
}


class _Graph(Builder):
    def __init__(self) -> None:
        self.onnx, self.nodes, self.arrays = require("onnx", "export"), list[Any](), list[Any]()

    def form_of(self, operation: str, *operands: Any) -> str:
        x, *rest = operands
        match operation:
            case "concatenate":
                return self.node("Concat", *operands, axis=1)
            case "columns":
                return self.node("Gather", x, np.int64(rest[0]), axis=1)
            case "prod" | "max" | "min":
                return self.node(f"Reduce{operation.title()}", x, axes=[1])
            case "sort":
                return self.node("TopK", x, np.array(rest, np.int64), largest=0)
            case "shaped":
                return self.node("Reshape", x, np.array([-1, *rest[0]], np.int64))
            case "argmax":
                choice = Term(self, self.node("ArgMax", x, axis=1, keepdims=0))
                return self.node("Add", choice, np.int64(rest[0]))
            case "expm1":
                return str((self.exp(x) - 1).form)
        return self.node(_NAMES.get(operation, operation.title()), *operands)

    def node(self, kind: str, *operands: Any, **attributes: Any) -> str:
        name = f"{kind.lower()}_{len(self.nodes)}"
        results = [name, f"{name}_indices"] if kind == "TopK" else [name]
        inputs = [each.form if isinstance(each, Term) else self._array(each) for each in operands]
        self.nodes.append(self.onnx.helper.make_node(kind, inputs, results, **attributes))
        return name

    def _array(self, value: Any) -> str:
        is_index = getattr(value, "dtype", None) == np.int64
        array, name = (
            np.asarray(value, np.int64 if is_index else np.float32),
            f"constant_{len(self.arrays)}",
        )
        self.arrays.append(self.onnx.numpy_helper.from_array(array, name))
        return name


def onnx_model(plan: Plan) -> Any:
    """Its inputs are `x` and any `carry`; its results `action`, `outputs` and any `new_carry`."""
    m, document = _Graph(), plan.document
    helper, types = m.onnx.helper, m.onnx.TensorProto
    carry, outputs, action = plan.run(m, Term(m, "carry"), Term(m, "x"))

    def declared(name: str, *shape: int, kind: int = types.FLOAT) -> Any:
        return helper.make_tensor_value_info(name, kind, ["batch", *shape])

    shape = getattr(document.action, "shape", (len(document.outputs),))
    is_choice = document.action is not None and document.action.kind == "discrete"
    results = [
        (action, declared("action", kind=types.INT64) if is_choice else declared("action", *shape)),
        (outputs, declared("outputs", len(document.outputs))),
    ]
    inputs = [declared("x", len(document.inputs))]
    if carry is not None:
        inputs.append(declared("carry", plan.carry_size))
        results.append((carry, declared("new_carry", plan.carry_size)))
    m.nodes += [helper.make_node("Identity", [term.form], [each.name]) for term, each in results]
    graph = helper.make_graph(m.nodes, "policy", inputs, [each for _, each in results], m.arrays)
    model = helper.make_model(
        graph,
        producer_name="evojax_elm",
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid("", _OPSET)],
    )
    helper.set_model_props(
        model, {x: json.dumps(getattr(document, x)) for x in ("inputs", "outputs")}
    )
    return model
