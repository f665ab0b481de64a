"""An evolved network with all that it needs to act."""

import functools
import os
import types
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.core.algorithm import Algorithm
from evojax_elm.core.describe import plain_numbers
from evojax_elm.core.errors import ConfigurationError, suggest
from evojax_elm.core.files import local_path, naming, read_json, writing
from evojax_elm.core.settings import checked, parsed
from evojax_elm.core.spec import check_sizes
from evojax_elm.core.task import Task
from evojax_elm.encodings.graph import GraphGenome, Weights, from_dict, to_dict
from evojax_elm.encodings.graph.continuous import ContinuousNetwork
from evojax_elm.encodings.graph.functions import JAX
from evojax_elm.encodings.graph.wiring import GraphNetwork
from evojax_elm.encodings.network.mlp import layers_of
from evojax_elm.engine.result import Best, Result
from evojax_elm.engine.store.code import Unloaded
from evojax_elm.engine.store.load import StoredRun, load
from evojax_elm.export import drawing, formula, onnx_graph, source
from evojax_elm.export.document import Document
from evojax_elm.export.plan import Plan, pruned
from evojax_elm.tasks.actions import Discrete
from evojax_elm.tasks.episodic import Episodic
from evojax_elm.tasks.normalisation import Normalised

Names = Sequence[str] | None


class Policy:
    """A pruned network, its observation normalisation and its choice of action.

    It acts as a `Network` does, but gives the action. Inputs may have leading axes.
    """

    def __init__(self, data: Any) -> None:
        document = parsed(Document, data, "the policy", "give it as `to_json` wrote it")
        document.graph = document.graph and pruned(to_dict(from_dict(document.graph)))
        self._plan = Plan.of(document)

    @classmethod
    def of(
        cls,
        algorithm: Algorithm,
        task: Task,
        result: Result | Best,
        *,
        inputs: Names = None,
        outputs: Names = None,
    ) -> Self:
        """The best of a run, or a fine-tuned one. `inputs` and `outputs` name the network's."""
        best = result.best if isinstance(result, Result) else checked("result", Best, result)
        if not np.isfinite(float(best.fitness)):
            raise ConfigurationError("no individual was ever valid, so there is nothing to export")
        network, data = best.phenotype, dict[str, Any]()
        if isinstance(network, Unloaded):
            network()
        if isinstance(network, Normalised):
            scaling = {name: plain_numbers(getattr(network, name)) for name in ("mean", "scale")}
            network, data["normalisation"] = network.network, scaling
        encoding = getattr(algorithm, "encoding", None)
        genome = encoding.to_graph(best.genome) if isinstance(encoding, Weights) else best.genome
        if layers := layers_of(network):
            data["layers"], sizes = layers, (len(layers[0]["kernel"]), len(layers[-1]["bias"]))
        elif isinstance(genome, GraphGenome) and isinstance(
            network, GraphNetwork | ContinuousNetwork
        ):
            data["graph"], sizes = to_dict(genome), genome.signature.sizes
        else:
            raise ConfigurationError(
                "graphs, HyperNEAT and MLP can be exported, and this best is none of them; its "
                "numbers are result.best.genome, and in best.json"
            )
        return cls(data | _ends(sizes, task, inputs, outputs))

    @classmethod
    def of_graph(
        cls,
        genome: GraphGenome,
        task: Task | None = None,
        *,
        inputs: Names = None,
        outputs: Names = None,
    ) -> Self:
        """With no task, its action is its outputs."""
        graph = to_dict(genome)
        if task is not None and task.initial_state() is not None:
            raise ConfigurationError("a graph alone lacks the task's statistics; use Policy.of")
        return cls(
            {"graph": graph} | _ends((graph["inputs"], graph["outputs"]), task, inputs, outputs)
        )

    @classmethod
    def of_run(
        cls,
        directory: str | os.PathLike[str],
        *,
        trust: bool = False,
        inputs: Names = None,
        outputs: Names = None,
    ) -> Self:
        """The best of a run directory. `trust` is as for `load`."""
        algorithm, task = map(StoredRun(directory, trust).setting, ("algorithm", "task"))
        return cls.of(algorithm, task, load(directory, trust=trust), inputs=inputs, outputs=outputs)

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        """From the JSON that `save` wrote."""
        data = read_json(path)
        with naming(path):
            return cls(data)

    def initial_carry(self, *batch: int) -> Array | None:
        return jnp.zeros((*batch, self._plan.carry_size)) if self._plan.carry_size else None

    def step(self, carry: Array | None, x: Any) -> tuple[Array | None, Array]:
        x, size = jnp.asarray(x, float), len(self._plan.document.inputs)
        if x.shape[-1:] != (size,):
            raise ConfigurationError(
                f"the input has shape {x.shape}; give {size} numbers, flattened"
            )
        if self._plan.carry_size and carry is None:
            raise ConfigurationError(
                "a recurrent policy would forget its state between calls; start from "
                "carry = policy.initial_carry(), and call carry, action = policy.step(carry, x)"
            )
        return self._step(carry, x)

    def __call__(self, x: Any) -> Array:
        return self.step(None, x)[1]

    def to_json(self) -> str:
        return self._plan.document.model_dump_json(indent=1, exclude_none=True) + "\n"

    def to_numpy(self) -> str:
        """A Python file with `act(x)`, or `initial_carry()` and `step(carry, x)`."""
        return source.numpy_source(self._plan)

    def to_flax(self) -> str:
        """A Python file with a Linen module, `Policy`."""
        return source.flax_source(self._plan)

    def to_onnx(self) -> Any:
        return onnx_graph.onnx_model(self._plan)

    def to_sympy(self) -> list[Any]:
        return formula.equations(self._plan)

    def to_latex(self) -> str:
        return formula.latex(self._plan)

    def draw(self) -> Any:
        """A Matplotlib figure."""
        return drawing.drawing(self._plan)

    def save(self, folder: str | os.PathLike[str], form: str = "json") -> Path:
        """Write one of `FORMATS` under its usual name, and give the path."""
        if form not in FORMATS:
            raise ConfigurationError(f"the format {form!r} is unknown; {suggest(form, FORMATS)}")
        name, make = FORMATS[form]
        made, path = make(self), local_path(folder) / name
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            if form == "drawing":
                made.savefig(path)
            else:
                path.write_bytes(made.SerializeToString() if form == "onnx" else made.encode())
        return path

    @functools.cached_property
    def _step(self) -> Callable[..., Any]:
        return jax.jit(lambda carry, x: self._plan.run(_JAX, carry, x)[::2])


FORMATS: dict[str, tuple[str, Callable[[Policy], Any]]] = {
    "json": ("policy.json", Policy.to_json),
    "numpy": ("policy_numpy.py", Policy.to_numpy),
    "flax": ("policy_flax.py", Policy.to_flax),
    "onnx": ("policy.onnx", Policy.to_onnx),
    "latex": ("policy.tex", Policy.to_latex),
    "drawing": ("policy.svg", Policy.draw),
}

_JAX = types.SimpleNamespace(
    **vars(JAX),
    **{
        x: functools.partial(getattr(jnp, x), axis=-1, keepdims=True)
        for x in ("prod", "max", "min")
    },
    constant=lambda name, array, is_trained=False: jnp.asarray(array, float),
    let=lambda name, value: value,
    matmul=lambda x, weights: jnp.matmul(x, jnp.asarray(weights), precision="highest"),
    concatenate=lambda *parts: jnp.concatenate(parts, -1),
    columns=lambda x, indices: x[..., indices],
    sort=lambda x, count: jnp.sort(x),
    shaped=lambda x, shape: x.reshape(x.shape[:-1] + shape),
    argmax=lambda x, first: x.argmax(-1) + first,
)


def _ends(
    sizes: tuple[int, int], task: Task | None, inputs: Names, outputs: Names
) -> dict[str, Any]:
    """The names and the action."""
    data: dict[str, Any] = {}
    for kind, letter, size, names in zip(
        ("inputs", "outputs"), "xy", sizes, (inputs, outputs), strict=True
    ):
        names = checked(kind, tuple[str, ...] | None, names) or [
            f"{letter}{at}" for at in range(size)
        ]
        if not len(set(names)) == len(names) == size:
            raise ConfigurationError(f"the network has {size} {kind}; give so many different names")
        data[kind] = [name.encode(errors="replace").decode() for name in names]
    if not isinstance(task, Episodic):
        return data
    check_sizes("the network", sizes, task.spec, task.label)
    if isinstance(actions := task.actions, Discrete):
        return data | {"action": {"kind": "discrete", "first": task.first_action}}
    bounds = zip(
        ("low", "high"), (plain_numbers(np.ravel(x)) for x in actions.bounds or ()), strict=False
    )
    return data | {"action": {"kind": "continuous", "shape": actions.shape, **dict(bounds)}}
