"""The multilayer perceptron."""

import itertools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.describe import describe
from evojax_elm.core.settings import Size
from evojax_elm.core.spec import NetworkSpec
from evojax_elm.core.struct import static
from evojax_elm.encodings.graph.functions import ACTIVATIONS, check_names
from evojax_elm.encodings.network.model import Model, ModelNetwork, NetworkEncoding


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
        check_names((self.activation, self.output_activation or "identity"), ("sum",), None)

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
        for layer, name in zip(parameters, self.activations(len(parameters)), strict=True):
            x = ACTIVATIONS[name](x @ layer["kernel"] + layer["bias"])
        return carry, x

    def activations(self, layers: int) -> list[str]:
        return [self.hidden] * (layers - 1) + [self.output]


def layers_of(network: Any) -> list[dict[str, Any]] | None:
    """The `kernel`, `bias` and `activation` of each as plain data, if the network is an MLP's."""
    if not (isinstance(network, ModelNetwork) and isinstance(network.model, _Layers)):
        return None
    names = network.model.activations(len(network.parameters))
    return [
        describe(x) | {"activation": name}
        for x, name in zip(network.parameters, names, strict=True)
    ]
