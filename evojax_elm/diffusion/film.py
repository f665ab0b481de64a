"""A small network for vectors and small images."""

import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.core.memory import check_fits
from evojax_elm.core.random import checked_key, fast_key, split
from evojax_elm.core.settings import Size, checked
from evojax_elm.core.struct import Struct, static
from evojax_elm.core.trees import total_bytes
from evojax_elm.diffusion.layout import Layout
from evojax_elm.diffusion.models import Model

FREQUENCIES = np.geomspace(1, 30, 64)


def film_mlp(
    key: Array,
    *,
    shape: Any,
    width: int = 256,
    depth: int = 3,
    classes: int | None = None,
    **settings: Any,
) -> Model:
    """An untrained perceptron whose layers the time scales and shifts (FiLM). It starts at 0.

    Args:
        classes: With it, the model takes `label=`, an integer below this.
        settings: Those of `BaseModel`.
    """
    network = _FiLM(
        layout=Layout.of(shape),
        width=checked("width", Size, width),
        depth=checked("depth", Size, depth),
        classes=checked("classes", Size | None, classes),
    )
    needed = total_bytes(jax.eval_shape(network.init, key := fast_key(checked_key(key))))
    check_fits("this network", needed, "lower width or depth")
    params = network.init(key)
    return Model(apply=network, params=params, shape=network.layout, **settings)


class _FiLM(Struct):
    layout: Layout = static()
    width: int = static()
    depth: int = static()
    classes: int | None = static()

    @jax.jit
    def init(self, key: Array) -> dict[str, Any]:
        keys = iter(split(key, 2 * self.depth + 5))

        def dense(inputs: int, outputs: int, gain: float = 1) -> dict[str, Array]:
            kernel = gain * jax.random.normal(next(keys), (inputs, outputs)) / inputs**0.5
            return {"kernel": kernel, "bias": jnp.zeros(outputs)}

        width, dims = self.width, self.layout.dims
        return {
            "time": [dense(2 * len(FREQUENCIES), width), dense(width, width)],
            "labels": self.classes and jax.random.normal(next(keys), (self.classes, width)),
            "blocks": [
                {"dense": dense(inputs, width), "film": dense(width, 2 * width, gain=0.3)}
                for inputs in itertools.chain([dims], [width] * (self.depth - 1))
            ],
            "head": dense(width, dims, gain=0),
            "gate": dense(width, dims, gain=0),
        }

    def takes(self, name: str) -> bool:
        return name == "label" and self.classes is not None

    def __call__(self, params: Any, x: Any, t: Array, label: Array | None = None) -> Any:
        angles = t * jnp.asarray(FREQUENCIES, float)
        context = _dense(params["time"][0], jnp.concatenate([jnp.sin(angles), jnp.cos(angles)]))
        if label is not None:
            context += jnp.take(params["labels"], label, 0, mode="fill")
        context = _dense(params["time"][1], jax.nn.silu(context))

        hidden = x = self.layout.flat(x, "x")
        for block in params["blocks"]:
            scale, shift = jnp.split(_dense(block["film"], context), 2)
            hidden = jax.nn.standardize(_dense(block["dense"], hidden))
            hidden = jax.nn.silu(hidden * (1 + scale) + shift)
        # Much of any prediction is a multiple of the input, which the layers need not carry.
        passed = _dense(params["gate"], context) * x
        return self.layout.tree(_dense(params["head"], hidden) + passed)


def _dense(layer: dict[str, Array], x: Array) -> Array:
    return x @ layer["kernel"] + layer["bias"]
