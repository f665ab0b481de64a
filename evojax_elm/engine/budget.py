"""When a run must end, and how long its next chunk may be."""

import dataclasses
import math
import time

import pydantic

from evojax_elm.core.algorithm import Algorithm
from evojax_elm.core.attendant import HostAlgorithm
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
    calls: float
    tokens: float
    began: float = dataclasses.field(default_factory=time.perf_counter)

    @classmethod
    def of(
        cls,
        population_size: int,
        *,
        generations: int | None = None,
        evaluations: int | None = None,
        seconds: float | None = None,
        target: float | None = None,
        calls: int | None = None,
        tokens: int | None = None,
    ) -> Budget:
        generations = checked("generations", Size | None, generations)
        evaluations = checked("evaluations", int | None, evaluations)
        seconds = checked("seconds", Positive | None, seconds)
        target = checked("target", Finite | None, target)
        calls = checked("calls", Size | None, calls)
        tokens = checked("tokens", pydantic.PositiveInt | None, tokens)
        if (generations, evaluations, seconds, target, calls, tokens) == (None,) * 6:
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
            calls=calls or math.inf,
            tokens=tokens or math.inf,
        )

    def check_suits(self, algorithm: Algorithm) -> None:
        name, on_models = type(algorithm).__name__, min(self.calls, self.tokens)
        if not isinstance(algorithm, HostAlgorithm):
            if on_models < math.inf:
                raise ConfigurationError(f"{name} calls no model; leave calls and tokens out")
        elif min(on_models, self.generations, self.seconds) == math.inf:
            raise ConfigurationError(
                f"with a target alone, {name} might go on asking without end; give calls too"
            )

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self.began

    def after(self, seconds: float) -> Budget:
        """With so much time used by earlier calls."""
        return dataclasses.replace(self, began=self.began - seconds)

    def spent(self, generations: int) -> Stop | None:
        if generations >= self.generations:
            return self.limited_by
        return "seconds" if generations and self.elapsed >= self.seconds else None

    def share_spent(self, generations: int) -> float:
        return min(max(generations / self.generations, self.elapsed / self.seconds), 1)


def fixed_generations(size: int, generations: int | None, evaluations: int | None) -> int:
    """The length of a program that cannot stop early, for a population of `size`."""
    if generations is None and evaluations is None:
        raise ConfigurationError("a sweep has a fixed length; give generations or evaluations")
    return int(Budget.of(size, generations=generations, evaluations=evaluations).generations)
