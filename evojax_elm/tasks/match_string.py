"""Matching a string."""

import string

import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.evaluation import Evaluation
from evojax_elm.core.spec import SymbolSpec
from evojax_elm.core.struct import static
from evojax_elm.core.task import Scoring, Task


class MatchString(Task):
    """Fitness is −Σ |symbol − the text's symbol|, counted in places of the alphabet.

    The descriptor is the mean symbol of each half, so it stays small however long the text is.
    `MatchString(target="Text")` sets `text`; as on every task, `task.target` is the score that
    means solved.

    Attributes:
        alphabet: By default a to z, A to Z, and then any other characters of the text.
    """

    text: str = static("MapElites")
    alphabet: str | None = static(None)

    def __init__(
        self,
        *,
        target: str | None = None,
        text: str = "MapElites",
        alphabet: str | None = None,
        scoring: Scoring | None = None,
    ) -> None:
        text = text if target is None else target
        self._set(text=text, alphabet=alphabet, scoring=Scoring() if scoring is None else scoring)
        super().__post_init__()
        if not self.text:
            raise ConfigurationError("MatchString's target is empty; give at least one character")
        if missing := set(self.text) - set(self.symbols):
            raise ConfigurationError(
                f"the alphabet lacks {min(missing)!r}; add it, or leave it out"
            )

    @property
    def symbols(self) -> str:
        return "".join(dict.fromkeys(self.alphabet or string.ascii_letters + self.text))

    @property
    def spec(self) -> SymbolSpec:
        length, count = len(self.text), len(self.symbols)
        return SymbolSpec(
            length=length,
            symbols=count,
            descriptor_bounds=(-0.5, np.full(2, count - 0.5)),
            qd_offset=-float(length * (count - 1)),
        )

    @property
    def target(self) -> float:
        return 0.0

    def evaluate(self, key: Array, phenotype: Array) -> Evaluation:
        wanted = np.array([self.symbols.index(character) for character in self.text], np.int32)
        half = (len(wanted) + 1) // 2
        return Evaluation(
            fitness=-jnp.abs(phenotype - wanted).sum(),
            descriptor=jnp.stack([phenotype[:half].mean(), phenotype[-half:].mean()]),
        )

    def decode(self, genome: Array) -> str:
        return "".join(self.symbols[index] for index in np.asarray(genome))
