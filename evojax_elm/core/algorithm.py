"""The algorithm protocol."""

import abc
from collections.abc import Callable
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.core.compiling import jit_without_copies
from evojax_elm.core.encoding import Metrics
from evojax_elm.core.evaluation import Evaluation
from evojax_elm.core.settings import Settings, Size
from evojax_elm.core.spec import Spec, check_takes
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

    @jit_without_copies
    def phenotypes(self, state: Any, candidates: Any) -> Any:
        """All the candidates' phenotypes along a leading axis, for ask and tell by hand."""
        return jax.vmap(lambda candidate: self.develop(state, candidate))(candidates)

    def for_spec(self, spec: Spec) -> Self:
        """The algorithm with the defaults filled in that depend on the task."""
        return self

    def footprint(self, state: Any) -> int:
        """How many numbers of its own a developed candidate holds, if that limits a batch."""
        return 0

    def consult(self, key: Array, state: Any, evaluate: Callable[[Array, Any], Evaluation]) -> Any:
        """The state before an `ask`, for an algorithm that differentiates the task's `evaluate`."""
        return state

    def keepsakes(self, state: Any) -> dict[str, Any]:
        """Results besides the best, for `out`: columns by a ".csv" name, a pytree by an ".npz"."""
        return {}

    def nominees(self, key: Array, state: Any) -> Any:
        """Genomes to test beside the top candidates, such as a distribution's mean; or None."""
        return None

    def screen(self, candidates: Any, evaluation: Evaluation) -> Evaluation:
        """The evaluation as it counts, for an algorithm that pads its population."""
        return evaluation

    def verdict(self, state: Any) -> tuple[Any, Array] | None:
        """The genome that counts as best, and its fitness, where that is not simply the fittest."""
        return None

    def waits(self, state: Any) -> Array:
        """Whether the next generation needs the attendant of a `HostAlgorithm` first."""
        return jnp.asarray(False)

    def crowded(self, state: Any) -> Array:
        """Whether `run` should `grow` the state before the next generation."""
        return jnp.asarray(False)

    def grow(self, state: Any) -> Any:
        """The same state with more room for genomes. Runs on the host."""
        return state

    def check_spec(self, spec: Spec, task: str = "the task") -> None:
        """Refuse a task that this algorithm cannot work on."""
        check_takes(type(self).__name__, self.accepts, spec, task, "try {spec.remedy}")
