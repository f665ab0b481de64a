"""The encoding protocol."""

import abc
from collections.abc import Callable
from typing import Any, ClassVar

import jax.numpy as jnp
from jax import Array

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.settings import Settings
from evojax_elm.core.spec import Spec, check_takes

Metrics = dict[str, Array]

Variation = Callable[[Array, Any, Array], Any]
"""`(key, parents, parent_fitness)` to one child. The parents lie along a leading axis."""


class Encoding(Settings, abc.ABC):
    """How genomes are drawn, and how one becomes a phenotype.

    A genome is any pytree of arrays. If it can grow, appending zeros to its axes must not change
    what it computes.
    """

    accepts: ClassVar[type[Spec]] = Spec

    @abc.abstractmethod
    def sample(self, key: Array, spec: Any) -> Any:
        """Draw one genome."""

    @abc.abstractmethod
    def develop(self, genome: Any, spec: Any) -> Any:
        """Build one phenotype. All work that a rollout should not repeat belongs here."""

    def vary(self, key: Array, parents: Any, parent_fitness: Array, spec: Any) -> Any:
        """The encoding's own variation."""
        raise ConfigurationError(f"{type(self).__name__} has no `vary`; add it, or pass emitter=")

    def confine(self, genome: Any, spec: Any) -> Any:
        """A genome from any variation, brought within the spec's bounds."""
        return genome

    def footprint(self, spec: Any) -> int:
        """How many numbers one phenotype's evaluation works on, if that limits a batch."""
        return 0

    def check_spec(self, spec: Spec, task: str = "the task") -> None:
        """Refuse a task that cannot take these phenotypes."""
        check_takes(type(self).__name__, self.accepts, spec, task, "leave encoding= out")

    def metrics(self, genomes: Any) -> Metrics:
        """Diagnostics of a population, for the history."""
        return {}

    def crowded(self, genomes: Any) -> Array:
        """Whether a child of one of these genomes might not fit, so that it is time to `grow`."""
        return jnp.asarray(False)

    def grow(self, genomes: Any) -> Any:
        """The same population in larger arrays. Runs on the host."""
        return genomes
