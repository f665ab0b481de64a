"""When a run must end, and how long its next chunk may be."""

import dataclasses
import math
import time

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.settings import Finite, Positive, Size, checked
from evojax_elm.engine.result import Stop


@dataclasses.dataclass(frozen=True)
class Budget:
    """The limits of a run. One that was not given is infinite."""

    generations: float
    limited_by: Stop  # Which of the two counts gave `generations`.
    seconds: float
    target: float
    began: float = dataclasses.field(default_factory=time.perf_counter)

    @classmethod
    def of(
        cls,
        population_size: int,
        *,
        generations: int | None,
        evaluations: int | None,
        seconds: float | None,
        target: float | None,
    ) -> "Budget":
        generations = checked("generations", Size | None, generations)
        evaluations = checked("evaluations", int | None, evaluations)
        seconds = checked("seconds", Positive | None, seconds)
        target = checked("target", Finite | None, target)
        if (generations, evaluations, seconds, target) == (None,) * 4:
            raise ConfigurationError(
                "the run would never end; give generations, evaluations, seconds or target"
            )
        if evaluations is not None and evaluations < population_size:
            raise ConfigurationError(
                f"evaluations is {evaluations}; one generation needs {population_size}, so raise "
                "it or lower population_size"
            )
        affordable = math.inf if evaluations is None else evaluations // population_size
        wanted = generations or math.inf
        return cls(
            generations=min(wanted, affordable),
            limited_by="generations" if wanted <= affordable else "evaluations",
            seconds=seconds or math.inf,
            target=math.inf if target is None else target,
        )

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self.began

    def after(self, seconds: float) -> "Budget":
        """With so much time used by earlier calls."""
        return dataclasses.replace(self, began=self.began - seconds)

    def spent(self, generations: int) -> Stop | None:
        if generations >= self.generations:
            return self.limited_by
        return "seconds" if generations and self.elapsed >= self.seconds else None

    def share_spent(self, generations: int) -> float:
        return min(max(generations / self.generations, self.elapsed / self.seconds), 1)
