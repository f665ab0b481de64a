"""The multilayer perceptron."""

import itertools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.settings import Size
from evojax_elm.core.spec import NetworkSpec
from evojax_elm.core.struct import static
from evojax_elm.encodings.graph.functions import ACTIVATIONS, check_names
from evojax_elm.encodings.network.model import Model, NetworkEncoding


class MLP(NetworkEncoding):
    """Dense layers. The genome is a list of `{"kernel": [in, out], "bias": [out]}`.

    Attributes:
        hidden: The sizes of the hidden layers; none gives a linear policy.
        activation: Any that `Graph` has.
        output_activation: By default, what the task asks for.
    """

    hidden: tuple[Size, ...] | Size = static((16, 16))
    activation: str = static("tanh")
    output_activation: str | None = static(None)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_names((self.activation,), ("sum",), self.output_activation)

    def sample(self, key: Array, spec: NetworkSpec) -> list[dict[str, Array]]:
        hidden = (self.hidden,) if isinstance(self.hidden, int) else self.hidden
        shapes = list(itertools.pairwise((spec.inputs, *hidden, spec.outputs)))
        return [
            {"kernel": jax.random.normal(key, shape) / shape[0] ** 0.5, "bias": jnp.zeros(shape[1])}
            for key, shape in zip(jax.random.split(key, len(shapes)), shapes, strict=True)
        ]

    def model(self, spec: NetworkSpec) -> Model:
        return _Layers(hidden=self.activation, output=self.output_activation or spec.squash)


class _Layers(Model):
    hidden: str = static()
    output: str = static()

    def __call__(self, parameters: Any, carry: None, x: Array) -> tuple[None, Array]:
        x = x.ravel()
        activations = [self.hidden] * (len(parameters) - 1) + [self.output]
        for layer, name in zip(parameters, activations, strict=True):
            x = ACTIVATIONS[name](x @ layer["kernel"] + layer["bias"])
        return carry, x
