"""From a model's reply to a child program: SEARCH/REPLACE edits, or a whole rewrite."""

import contextlib
import re
import textwrap
from collections.abc import Iterator
from typing import Literal

from evojax_elm.programs import regions

_THOUGHTS = re.compile(r"<think>.*?(?:</think>|\Z)", re.DOTALL)
_OPENING = re.compile(r"^[ \t]*<{4,} *SEARCH *\n", re.MULTILINE)
_EDIT = re.compile(r"(.*?)^[ \t]*={4,} *\n(.*?)^[ \t]*>{4,} *REPLACE", re.MULTILINE | re.DOTALL)
_FENCE = re.compile(r"[ \t]*(`{3,})[^`]*")
_DEFINITION = re.compile(r"^(?:def|class) +(\w+)", re.MULTILINE)


class Unusable(Exception):
    """A reply gives no child."""

    def __init__(self, outcome: Literal["cut", "no_code", "bad_edit"], cause: str) -> None:
        super().__init__(cause)
        self.outcome = outcome


def child_of(parent: str, reply: str, is_cut: bool = False) -> str:
    """A reply may take either form, whichever it was asked for."""
    reply = _THOUGHTS.sub("", reply.replace("\r\n", "\n"))
    edits = [_EDIT.match(part) for part in _OPENING.split(reply)[1:]]
    if edits and (is_cut or not all(edits)):  # Later edits may be what the earlier ones rest on.
        raise Unusable("cut", "the reply ended before its edits did")
    try:
        if not edits:
            return _rewritten(parent, _code_in(reply, parent, is_cut))
        for edit in filter(None, edits):
            parent = _edited(parent, edit[1], edit[2])
    except regions.MarkerError as error:
        raise Unusable("bad_edit", str(error)) from None
    return parent


def tidied(text: str) -> str:
    """With plain line ends, and one after the last line."""
    return text.replace("\r\n", "\n").strip("\n") + "\n"


def _code_in(reply: str, parent: str, is_cut: bool) -> str:
    """Of several blocks, the last of those that define most of what the parent does."""
    blocks, fence = list[str](), ""
    for line in reply.split("\n"):
        if fence and line.strip().startswith(fence) and not line.strip("` \t"):
            fence = ""
        elif fence:
            blocks[-1] += line + "\n"
        elif opening := _FENCE.fullmatch(line):
            fence = opening[1]
            blocks.append("")
    if is_cut and fence:
        blocks.pop()
    if not (blocks or is_cut) and _DEFINITION.search(reply):
        blocks = [reply]
    wanted = set(_DEFINITION.findall(parent))

    def likeness(block: str) -> int:
        return len(wanted & set(_DEFINITION.findall(textwrap.dedent(block))))

    code = max(reversed(blocks), key=likeness, default="")
    if is_cut and not (code.strip() and (likeness(code) or not fence)):
        raise Unusable("cut", "the reply ended before its code did")
    if not code.strip():
        raise Unusable("no_code", "the reply held no code")
    return tidied(textwrap.dedent(code))


def _rewritten(parent: str, code: str) -> str:
    """Whatever the code does to protected lines is left out."""
    if not regions.is_marked(parent):
        return regions.refilled(parent, [code])
    old = regions.split(parent)
    new = regions.split(code)[1::2] if regions.is_marked(code) else [_without_frame(code, old)]
    fitted = (_fitted(mine, theirs) for mine, theirs in zip(new, old[1::2], strict=False))
    return regions.refilled(parent, [*fitted, *new[len(old) // 2 :]])


def _without_frame(code: str, parts: list[str]) -> str:
    """A reply with no markers is the free part alone, or the program with its markers dropped."""
    lines, before, after = _lines(code), _bare(parts[0])[:-1], _bare(parts[-1])[1:]
    filled, bare = [at for at, line in enumerate(lines) if line.strip()], _bare(code)
    start = filled[len(before) - 1] + 1 if before and bare[: len(before)] == before else 0
    end = filled[-len(after)] if after and bare[-len(after) :] == after else None
    return tidied("".join(lines[start:end]))


def _fitted(new: str, old: str) -> str:
    """Indented as the part that it replaces."""
    first = next(filter(str.strip, _lines(old)), None)
    if first is None or not new.strip():
        return new
    own = _indent(next(filter(str.strip, _lines(new))))
    return new if own == _indent(first) else textwrap.indent(textwrap.dedent(new), _indent(first))


def _edited(text: str, search: str, replacement: str) -> str:
    """The search must have one place outside protected lines. An exact match goes first."""
    if not search.strip():
        raise Unusable("bad_edit", "an edit had nothing to search for")
    frame, is_protected = list(map(_bare, regions.split(text)[::2])), False
    for options in _ways(text, search, replacement):
        allowed = set()
        for option in options:
            is_protected = True
            with contextlib.suppress(regions.MarkerError):
                parts = regions.split(option)
                if list(map(_bare, parts[::2])) == frame:
                    allowed.add(regions.refilled(text, parts[1::2]))
        if len(allowed) > 1:
            raise Unusable("bad_edit", f"this occurs more than once: {search.strip()}")
        if allowed:
            return allowed.pop()
    cause = "is protected" if is_protected else "does not occur in the program"
    raise Unusable("bad_edit", f"this {cause}: {search.strip()}")


def _ways(text: str, search: str, replacement: str) -> Iterator[list[str]]:
    """The results for each place: of whole lines; of those, white space aside; of part of one."""
    lines, sought = _lines(text), list(filter(str.strip, _lines(search)))
    filled, bare, wanted = [i for i, x in enumerate(lines) if x.strip()], _bare(text), _bare(search)
    exact, loose = list[str](), list[str]()
    for first in range(len(bare)):
        if bare[first : first + len(wanted)] == wanted:
            span = filled[first : first + len(wanted)]
            found = [lines[at] for at in span]
            new = _reindented(replacement, sought, found)
            result = "".join([*lines[: span[0]], new, *lines[span[-1] + 1 :]])
            (exact if found == sought else loose).append(result)
    yield exact
    yield loose
    # Not within a word or a number, where "x = 1" would change "max = 10".
    edges = r"(?<![\w.])" if re.match(r"\w", search.strip()) else "", r"(?:(?<!\w)|(?![\w.]))"
    fragment = re.finditer(re.escape(search.strip()).join(edges), text)
    yield [text[: at.start()] + replacement.strip() + text[at.end() :] for at in fragment]


def _reindented(replacement: str, sought: list[str], found: list[str]) -> str:
    """Moved as the search had to be moved, unless it already stands where the program does."""
    lines = _lines(replacement)
    first = _indent(next(filter(str.strip, lines), ""))
    if first == _indent(found[0]) != _indent(sought[0]):
        return replacement
    moves = dict(zip(map(_indent, sought[::-1]), map(_indent, found[::-1]), strict=True))

    def moved(line: str) -> str:
        level = max(filter(_indent(line).startswith, moves), key=len, default=None)
        return line if level is None or not line.strip() else moves[level] + line[len(level) :]

    return "".join(map(moved, lines))


def _lines(text: str) -> list[str]:
    return re.findall(r".*\n|.+", text)


def _bare(text: str) -> list[str]:
    """The lines that hold something, with no white space."""
    return ["".join(line.split()) for line in _lines(text) if line.strip()]


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]
