"""The algorithm protocol."""

import abc
from typing import Any, ClassVar

import jax.numpy as jnp
from jax import Array

from evojax_elm.core.encoding import Metrics
from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.evaluation import Evaluation
from evojax_elm.core.settings import Settings, Size
from evojax_elm.core.spec import Spec
from evojax_elm.core.struct import static


class Algorithm(Settings, abc.ABC):
    """A search. A subclass needs `init`, `ask` and `tell`; all else is optional.

    A candidate is whatever `ask` hands out for one individual: a genome, or something smaller
    from which the genome follows, such as a seed.
    """

    accepts: ClassVar[type[Spec]] = Spec

    population_size: Size = static(64)

    @abc.abstractmethod
    def init(self, key: Array, spec: Any) -> Any:
        """The state before the first generation."""

    @abc.abstractmethod
    def ask(self, key: Array, state: Any) -> tuple[Any, Any]:
        """`population_size` candidates along a leading axis, and the state."""

    @abc.abstractmethod
    def tell(
        self, key: Array, state: Any, candidates: Any, evaluation: Evaluation
    ) -> tuple[Any, Metrics]:
        """Learn from the candidates' evaluations; return the new state and diagnostics."""

    def genome(self, state: Any, candidate: Any) -> Any:
        """One candidate's genome: what is kept if it turns out best."""
        return candidate

    def phenotype(self, state: Any, genome: Any) -> Any:
        """What a task sees of one genome."""
        return genome

    def develop(self, state: Any, candidate: Any) -> Any:
        """What a task sees of one candidate. Override it where that needs no genome."""
        return self.phenotype(state, self.genome(state, candidate))

    def nominees(self, key: Array, state: Any) -> Any:
        """Genomes to test beside the top candidates, such as a distribution's mean; or None."""
        return None

    def crowded(self, state: Any) -> Array:
        """Whether `run` should `grow` the state before the next generation."""
        return jnp.asarray(False)

    def grow(self, state: Any) -> Any:
        """The same state with more room for genomes. Runs on the host."""
        return state

    def check_spec(self, spec: Spec, task: str = "the task") -> None:
        """Refuse a task that this algorithm cannot work on."""
        if not isinstance(spec, Spec):
            raise ConfigurationError(
                f"a {type(spec).__name__} is not a spec; use task.spec, or a NetworkSpec, say"
            )
        if not isinstance(spec, self.accepts):
            name, takes = type(self).__name__, self.accepts.takes
            raise ConfigurationError(
                f"{name} evolves {takes}, but {task} takes {spec.takes}; choose a task that takes "
                f"{takes}, or an algorithm that evolves {spec.takes}"
            )
