"""Getting a changed program out of a small model.

Asked for a whole program, one mostly copies the parent or rambles. So its reply is begun for it,
with the parent up to the middle of a line. It must differ there, and it writes only until it is
back with the parent, or for a few lines.
"""

import itertools
import random
import re

from evojax_elm.programs import regions

# Before an argument or an operand. A reply that is begun up to a line's end is seldom changed.
_PLACE = re.compile(r"(?<=[(\[,=<>+*/-])(?= ?[\w(\[])|(?<=\breturn)(?= )")
_NO_PLACES = re.compile(r"\s*(def|class|import|from|@)\b")
_MOST_LINES = 6


class Continuation:
    """A reply that begins as its parent does, up to a random place.

    Attributes:
        beginning: What the model is to go on from.
        original: How the parent's line goes on there.
    """

    def __init__(self, parent: str, seed: int) -> None:
        places = _places(parent) or [0]
        cut = random.Random(seed).choice(places)
        start = parent.rfind("\n", 0, cut) + 1
        self.beginning, self._before, self._started = (
            parent[:cut],
            parent[:start],
            parent[start:cut],
        )
        self._rest = parent[start:].splitlines(keepends=True)
        self.original = self._rest[0][cut - start :]

    def program(self, written: str, has_ended: bool = False) -> str | None:
        """The child, or None if the model must write more."""
        lines = (self._started + written + "\n" * has_ended).splitlines(keepends=True)
        is_inside, has_changed = self._rest[0][0].isspace(), False
        for count, line in enumerate(lines):
            if line.lstrip().startswith("```") or (count and is_inside and _is_top_level(line)):
                return self._closed(lines[:count], is_inside)
            if has_changed and line.strip() and self._rest[1:].count(line) == 1:
                later = self._rest.index(line, 1)
                if line not in lines[:count]:
                    return "".join([self._before, *lines[:count], *self._rest[later:]])
            if count == _MOST_LINES and has_changed:
                return "".join([self._before, *lines[:count], *self._rest[1:]])
            has_changed |= [line] != self._rest[count : count + 1]
        return self._closed(lines, is_inside) if has_ended else None

    def _closed(self, lines: list[str], is_inside: bool) -> str:
        """The model has left a definition, so the parent goes on from its next one."""
        after = itertools.dropwhile(lambda line: not _is_top_level(line), self._rest[1:])
        return "".join([self._before, *lines, *(after if is_inside else ())])


def _is_top_level(line: str) -> bool:
    return not line[0].isspace() and line[0] not in ")]}"


def _places(parent: str) -> list[int]:
    places, offset = [], 0
    for index, part in enumerate(regions.split(parent)):
        for line in part.splitlines(keepends=True):
            if index % 2 and not _NO_PLACES.match(line):
                places += [offset + at.start() for at in _PLACE.finditer(line.partition("#")[0])]
            offset += len(line)
    return places
