"""Evolution through large models."""

import dataclasses
import os
import textwrap
from collections.abc import Callable
from typing import Any, ClassVar, Self

from evojax_elm.core.attendant import Attendant, Duty, HostAlgorithm
from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.files import read_text
from evojax_elm.core.settings import checked, several
from evojax_elm.core.struct import static
from evojax_elm.programs import regions
from evojax_elm.programs.breeder import Breeder
from evojax_elm.programs.edits import tidied
from evojax_elm.programs.models.function import FunctionModel
from evojax_elm.programs.models.local import LocalModel
from evojax_elm.programs.models.protocol import Model
from evojax_elm.programs.refinery import Refinery
from evojax_elm.programs.sandbox.settings import Sandbox

_Source = str | os.PathLike
_AnyModel = Model | Callable[..., Any]


class ELM(Refinery, HostAlgorithm):
    """MAP-Elites in which a language model mutates programs (Lehman et al., 2022).

    The first generation scores the seeds. Then come rounds: the model writes `programs` children,
    the sandbox runs them, and what they build is scored and refined on the device.

    Attributes:
        model: A `Model`, a function from prompt to reply, or several of either.
        seed_program: Its text, or a ".py" file; or several. Walkers and pictures have a default.
        instruction: What the programs are for. Walkers and `ImageOptim` have a default.
        programs: Calls of a model in one round.
        refinements: Array mutations in one round, rounded up to whole generations. By default
            2,048 where the task takes an array.
        population_size: Of a generation, and at least twice `programs`. With no refinements, a
            generation is one round's programs.
    """

    incidental: ClassVar[tuple[str, ...]] = ("model", "sandbox")

    model: _AnyModel | tuple[_AnyModel, ...] = dataclasses.field(default_factory=LocalModel)
    seed_program: _Source | tuple[_Source, ...] | None = static(None)
    instruction: str | None = static(None)
    sandbox: Sandbox = dataclasses.field(default_factory=Sandbox)

    def __post_init__(self) -> None:
        given = checked("ELM.model", tuple[_AnyModel, ...], several(self.model))
        models = tuple(x if isinstance(x, Model) else FunctionModel(f=x) for x in given)
        if not models:
            raise ConfigurationError("ELM.model is empty; give a model, or leave it out")
        self._set(model=models if len(models) > 1 else models[0])
        super().__post_init__()
        if self.seed_program is not None:
            seeds = tuple(map(_source, several(self.seed_program)))
            if not 0 < len(seeds) <= self.programs:
                raise ConfigurationError(
                    f"there are {len(seeds)} seed programs; give 1 to {self.programs}, or raise "
                    "programs"
                )
            self._set(seed_program=seeds)

    def attendant(self, duty: Duty) -> Attendant:
        seeds = several(self.seed_program or ())
        return Breeder(self, several(self.model), self.sandbox, seeds, self.instruction, duty)

    def for_device(self) -> Self:
        return self._with(model=None, seed_program=None, instruction=None, sandbox=None)


def _source(seed: _Source) -> str:
    if not isinstance(seed, str) or ("\n" not in seed and seed.endswith(".py")):
        seed = read_text(seed)
    try:
        regions.split(text := textwrap.dedent(tidied(seed)).strip() + "\n")
    except regions.MarkerError as error:
        raise ConfigurationError(f"in the seed program, {error}; add or remove a marker") from None
    return text
