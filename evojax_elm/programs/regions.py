"""Protected regions. Where a program has markers, only the lines between them may change."""

import itertools
import re

START, END = "# EVOLVE-BLOCK-START", "# EVOLVE-BLOCK-END"
_MARKER = re.compile(r"^[ \t]*#[ \t]*EVOLVE-BLOCK-(START|END)\b.*\n?", re.MULTILINE)


class MarkerError(ValueError):
    pass


def is_marked(text: str) -> bool:
    return bool(_MARKER.search(text))


def split(text: str) -> list[str]:
    """Protected and free parts by turns. The first and last are protected, as the markers are."""
    markers = list(_MARKER.finditer(text))
    if not markers:
        return ["", text, ""]
    if [marker[1] for marker in markers] != ["START", "END"] * (len(markers) // 2):
        raise MarkerError(f"each {START} needs one {END} after it")
    cuts = [0, *(each.end() if each[1] == "START" else each.start() for each in markers), None]
    return [text[start:end] for start, end in itertools.pairwise(cuts)]


def refilled(parent: str, free: list[str]) -> str:
    """The parent's protected parts around other free ones."""
    parts = split(parent)
    if len(free) != len(parts) // 2:
        raise MarkerError("the markers must stay as they are")
    parts[1::2] = free
    if split(child := "".join(parts))[::2] != parts[::2]:
        raise MarkerError("the markers must stay as they are")
    return child
