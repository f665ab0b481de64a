"""Encodings whose genome is the phenotype."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.encoding import Encoding
from evojax_elm.core.spec import ParameterSpec, Spec, VectorSpec


class Vector(Encoding):
    """An array: uniform within its bounds, and standard normal where it has none."""

    accepts: ClassVar[type[Spec]] = VectorSpec

    def sample(self, key: Array, spec: VectorSpec) -> Array:
        normal = jax.random.normal(key, spec.shape)
        if spec.bounds is None:
            return normal
        low, high = spec.bounds
        share = jax.scipy.special.ndtr(normal)
        return jnp.select(
            [jnp.isfinite(low) & jnp.isfinite(high), jnp.isfinite(low), jnp.isfinite(high)],
            [
                jnp.clip(low * (1 - share) + high * share, low, high),
                low + jnp.abs(normal),
                high - jnp.abs(normal),
            ],
            normal,
        )

    def develop(self, genome: Array, spec: VectorSpec) -> Array:
        return genome


class Parameters(Encoding):
    """Any pytree of floats, starting from the task's initial one."""

    accepts: ClassVar[type[Spec]] = ParameterSpec

    def sample(self, key: Array, spec: ParameterSpec) -> Any:
        return spec.initial

    def develop(self, genome: Any, spec: ParameterSpec) -> Any:
        return genome
