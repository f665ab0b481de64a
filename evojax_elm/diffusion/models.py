"""The generative model that an environment samples."""

import abc
import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.describe import nameable
from evojax_elm.core.linen import check_module, check_variables, fixed_collections
from evojax_elm.core.random import checked_key
from evojax_elm.core.settings import Positive, Settings
from evojax_elm.core.struct import Struct, static
from evojax_elm.diffusion.conditioning import call, takes
from evojax_elm.diffusion.layout import Layout
from evojax_elm.diffusion.schedules import Linear, Moment, Prediction, Schedule


class BaseModel(Settings, abc.ABC):
    """A function of one state and a time. A subclass needs `layout` and `__call__`.

    Attributes:
        predicts: What it returns: the "score", the noise ("epsilon"), the data ("endpoint"), the
            "velocity" of the path, or "v", which is αx₀ − βx₁.
        schedule: The path that it was trained on.
        clip: Predicted data are kept within ± this, as samplers of images usually do.
        decode: Turns one final state into the sample that the reward sees.
    """

    predicts: Prediction = static("velocity")
    schedule: Schedule = dataclasses.field(default_factory=Linear)
    clip: Positive | None = static(None)
    decode: Callable[..., Any] | None = None

    @property
    @abc.abstractmethod
    def layout(self) -> Layout:
        """The shape of one state."""

    @abc.abstractmethod
    def __call__(self, x: Any, t: Array) -> Any:
        """The prediction, in the shape of `x`. Further parameters receive the conditioning."""

    def expectations(self, output: Array, x: Array, moment: Moment) -> tuple[Array, Array]:
        """The data and the noise that a flat output stands for."""
        data, noise = moment.separate(self.predicts, output, x)
        if self.clip is None:
            return data, noise
        clipped = data.clip(-self.clip, self.clip)
        return clipped, noise + moment.alpha / moment.beta * (data - clipped)

    def decoded(self, x: Any) -> Any:
        return x if self.decode is None else self.decode(x)


class Model(BaseModel):
    """A network given as `apply(params, x, t, **conditioning)`, for one state.

    Attributes:
        shape: Of one state: a length, a shape, or a pytree of shapes.
    """

    apply: Callable[..., Any]
    params: Any
    shape: Any = static()

    def __post_init__(self) -> None:
        self._set(shape=Layout.of(self.shape))
        super().__post_init__()

    @property
    def layout(self) -> Layout:
        return self.shape

    def __call__(self, x: Any, t: Array, **conditioning: Any) -> Any:
        return call(self.apply, self.params, x, t, values=conditioning)

    def takes(self, name: str) -> bool:
        return takes(self.apply, name)


def from_flax(
    module: Any,
    variables: Any,
    *,
    shape: Any,
    example: dict[str, Any] | None = None,
    **settings: Any,
) -> Model:
    """A Linen module as a `Model`. It gets `(x, t, **conditioning)` for a batch of one.

    Args:
        variables: What `module.init` returns, or a random key to draw them with.
        example: With a key, one sample's conditioning.
        settings: Those of `BaseModel`.
    """
    check_module("module", module, "Model(apply=, params=, shape=)")
    layout = Layout.of(shape)
    if not isinstance(variables, Mapping):
        inputs, values = _batch_of_one(((layout.tree(jnp.zeros(layout.dims)), 0.5), example or {}))
        variables = module.init(checked_key(variables), *inputs, **values)
    check_variables("variables", variables)
    apply = _Module(module=module, fixed=fixed_collections(variables))
    return Model(apply=apply, params=variables["params"], shape=layout, **settings)


@nameable
def unit_range(x: Array) -> Array:
    """The usual `decode` for pictures: from −1 to 1, onto 0 to 1."""
    return jnp.clip((x + 1) / 2, 0, 1)


class _Module(Struct):
    module: Any = static()
    fixed: dict[str, Any]

    def __call__(self, params: Any, x: Any, t: Array, **conditioning: Any) -> Any:
        inputs, values = _batch_of_one(((x, t), conditioning))
        outputs = self.module.apply(self.fixed | {"params": params}, *inputs, **values)
        return jax.tree.map(lambda leaf: leaf[0], outputs)

    def takes(self, name: str) -> bool:
        return takes(self.module.__call__, name)


def _batch_of_one(tree: Any) -> Any:
    return jax.tree.map(lambda leaf: jnp.asarray(leaf)[None], tree)
