"""The programs of a run."""

import collections
import dataclasses
import hashlib
import io
import tokenize
from typing import Literal, NamedTuple

Outcome = Literal[
    "valid", "invalid", "failed", "duplicate", "bad_edit", "no_code", "cut", "unanswered"
]


class Program(NamedTuple):
    """A seed, or what came of one call of a model.

    Attributes:
        text: Empty if the call gave no program.
        parent, model: None for a seed.
        generation: How many had been made before it.
        feedback: The evaluator's; or why it is not valid.
        fitness: Of what the program itself builds, before any refinement.
    """

    text: str
    outcome: Outcome
    generation: int
    parent: int | None = None
    model: str | None = None
    tokens: int = 0
    feedback: str = ""
    fitness: float | None = None


@dataclasses.dataclass(frozen=True)
class ProgramStore:
    """A handle is an index into `programs`. Nothing is ever taken out."""

    programs: tuple[Program, ...] = dataclasses.field(repr=False)

    @property
    def best_program(self) -> Program:
        """The fittest as it stands, which need not be the one that `best` was refined from."""
        scored = (each for each in self.programs if each.fitness is not None)
        return max(scored, key=lambda each: each.fitness or 0, default=self.programs[0])

    @property
    def outcomes(self) -> collections.Counter[str]:
        """Of the calls of a model."""
        return collections.Counter(x.outcome for x in self.programs if x.model is not None)

    @property
    def tokens(self) -> int:
        return sum(each.tokens for each in self.programs)


def identity(text: str) -> bytes:
    """The same for programs that differ only in comments and layout."""
    try:
        words = [
            (token.type, "" if token.type in (tokenize.INDENT, tokenize.NEWLINE) else token.string)
            for token in tokenize.generate_tokens(io.StringIO(text).readline)
            if token.type not in (tokenize.COMMENT, tokenize.NL)
        ]
    except Exception:  # Which kind depends on the fault, and on the version of Python.
        words = [(0, text)]
    return hashlib.sha256(ascii(words).encode()).digest()
