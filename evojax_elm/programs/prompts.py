"""What a model is shown."""

import re
from collections.abc import Sequence

from evojax_elm.programs import regions
from evojax_elm.programs.store import Program

_REWRITE = "Change it so that it is better. Reply with the whole new program in one code block."
_EDIT = """\
Change it so that it is better. Reply with one or more edits in this form, where the lines to \
replace occur once in the program:

<<<<<<< SEARCH
the lines to replace
=======
the new lines
>>>>>>> REPLACE"""


def prompt(
    brief: str, parent: Program, others: Sequence[Program], failure: str | None, edits: bool
) -> str:
    """`failure` says what was wrong with the parent's latest child, if anything was."""
    parts = [brief, "Higher fitness is better. The modules math and np are already imported."]
    parts += [_shown("Another program, for ideas", each) for each in others]
    parts.append(_shown("The program to change", parent))
    if failure:
        parts.append(f"An earlier change to it failed: {failure}")
    if regions.is_marked(parent.text):
        parts.append(f"Change only the lines between {regions.START} and {regions.END}.")
    return "\n\n".join([*parts, _EDIT if edits else _REWRITE])


def fence_for(text: str) -> str:
    """One that nothing in the text can close."""
    return max(["``", *re.findall("`+", text)], key=len) + "`"


def fenced(text: str) -> str:
    return f"{fence_for(text)}python\n{text}{fence_for(text)}"


def _shown(title: str, program: Program) -> str:
    feedback = f"\nThe evaluator's feedback: {program.feedback}" if program.feedback else ""
    return f"{title}, with fitness {program.fitness:.6g}:\n{fenced(program.text)}{feedback}"
