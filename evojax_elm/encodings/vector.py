"""Encodings whose genome is the phenotype."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.spec import ParameterSpec, Spec, VectorSpec
from evojax_elm.encodings.real import RealEncoding


class Vector(RealEncoding):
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

    def confine(self, genome: Array, spec: VectorSpec) -> Array:
        return genome if spec.bounds is None else jnp.clip(genome, *spec.bounds)

    def scale(self, genome: Array, spec: VectorSpec) -> Any:
        if spec.bounds is None:
            return 1.0
        width = jnp.broadcast_to(spec.bounds[1] - spec.bounds[0], spec.shape).ravel()
        return jnp.where(jnp.isfinite(width), width / 4, 1)


class Parameters(RealEncoding):
    """Any pytree of floats, starting from the task's initial one."""

    accepts: ClassVar[type[Spec]] = ParameterSpec

    def sample(self, key: Array, spec: ParameterSpec) -> Any:
        return spec.initial

    def develop(self, genome: Any, spec: ParameterSpec) -> Any:
        return genome
