import random

import pytest

from evojax_elm.programs import regions
from evojax_elm.programs.edits import Unusable, child_of
from evojax_elm.programs.models.continuation import Continuation
from evojax_elm.programs.prompts import fenced
from evojax_elm.programs.store import identity

PLAIN = "def f(x):\n    if x:\n        y = 1\n\n        max = 10\n    return y\n\n\nZ = 2\n"
MARKED = """\
LIMIT = 3
def f(x):
    # EVOLVE-BLOCK-START
    y = 1
    LIMIT = 3
    # EVOLVE-BLOCK-END
    return y
"""


def edit(search, replacement):
    return f"<<<<<<< SEARCH\n{search}\n=======\n{replacement}\n>>>>>>> REPLACE\n"


@pytest.mark.parametrize(
    "reply",
    [
        edit("        y = 1", "        y = 5"),
        edit("y = 1", "y = 5"),
        edit("y=1  ", "y = 5"),
        edit("\ty = 1", "\ty = 5"),
        edit("y = 1", "        y = 5"),
        edit("if x:\n    y = 1", "if x:\n    y = 5"),
        edit("if x:\n  y = 1\n  max = 10", "if x:\n  y = 5\n\n  max = 10"),
        edit("= 1", "= 5"),
        edit("y = 1", "y = 4") + "And then:\n" + edit("y = 4", "y = 5"),
        f"Sure!\n```diff\n{edit('y = 1', 'y = 5')}```".replace("\n", "\r\n"),
        f"<think>{edit('y = 1', 'y = 0')}</think>{edit('y = 1', 'y = 5')}",
        fenced(PLAIN.replace("y = 1", "y = 5")),
        PLAIN.replace("y = 1", "y = 5"),
        f"Old:\n{fenced(PLAIN)}\n{fenced(PLAIN.replace('y = 1', 'y = 5'))}\nUse:\n```\nf(1)\n```",
        "```py\n" + PLAIN.replace("y = 1", "y = 5"),
    ],
)
def test_every_way_of_saying_a_change_gives_the_same_child(reply):
    assert child_of(PLAIN, reply) == PLAIN.replace("y = 1", "y = 5")


@pytest.mark.parametrize(
    ("reply", "is_cut", "outcome"),
    [
        (edit("y = 2", "y = 5"), False, "bad_edit"),
        (edit("x = 1", "x = 5"), False, "bad_edit"),  # It is only a part of "max = 10".
        (edit("y", "z"), False, "bad_edit"),
        (edit("", "y = 5"), False, "bad_edit"),
        (edit("y = 1", "y = 5") + edit("y = 2", "y = 6"), False, "bad_edit"),
        (edit("y = 1", "y = 5") + "<<<<<<< SEARCH\nZ = 2\n====", False, "cut"),
        (edit("y = 1", "y = 5"), True, "cut"),
        ("```python\ndef f(x):\n    return 1", True, "cut"),
        ("<think>def f(x): pass", True, "cut"),
        ("", False, "no_code"),
        ("I cannot do that.", False, "no_code"),
        ("```python\n```", False, "no_code"),
    ],
)
def test_a_reply_that_does_not_apply_gives_no_child(reply, is_cut, outcome):
    with pytest.raises(Unusable) as caught:
        child_of(PLAIN, reply, is_cut)
    assert caught.value.outcome == outcome


def test_code_survives_a_cut_in_the_prose_and_fences_in_itself():
    code = 'def f(x):\n    return """\n```\n"""\n'
    assert child_of(PLAIN, fenced(code) + "\nThis works bec", is_cut=True) == code


@pytest.mark.parametrize(
    "reply",
    [
        edit("y = 1", "y = 5"),
        edit("# EVOLVE-BLOCK-START\ny = 1", "# EVOLVE-BLOCK-START\ny = 5"),
        fenced(MARKED.replace("y = 1", "y = 5").replace("return y", "return 99")),
        fenced("y = 5\nLIMIT = 3\n"),
        fenced("LIMIT = 3\ndef f(x):\n    y = 5\n    LIMIT = 3\n    return y\n"),
    ],
)
def test_only_free_lines_change(reply):
    assert child_of(MARKED, reply) == MARKED.replace("y = 1", "y = 5")


def test_a_search_that_also_matches_a_protected_line_takes_the_free_one():
    assert child_of(MARKED, edit("LIMIT = 3", "pass")) == MARKED.replace(" LIMIT = 3", " pass")


@pytest.mark.parametrize(
    "reply",
    [
        edit("return y", "return 99"),
        edit("    # EVOLVE-BLOCK-END", "    y = 2"),
        edit("    # EVOLVE-BLOCK-END", "    y = 2 # EVOLVE-BLOCK-END"),
        edit("y = 1", "# EVOLVE-BLOCK-END\n# EVOLVE-BLOCK-START"),
        fenced(MARKED.replace("    # EVOLVE-BLOCK-END\n", "")),
        fenced(MARKED + "# EVOLVE-BLOCK-START\n# EVOLVE-BLOCK-END\n"),
    ],
)
def test_no_reply_damages_a_marker_or_a_protected_line(reply):
    with pytest.raises(Unusable) as caught:
        child_of(MARKED, reply)
    assert caught.value.outcome == "bad_edit"


def test_random_replies_never_change_what_is_protected():
    rng, applied = random.Random(0), 0
    pieces = [*MARKED.splitlines(), "y", "BLOCK", "# EVOLVE", "", "z = 2", "\\", "\t", "\r", "\f"]

    def some():
        return rng.choice(["\n", "\n", ""]).join(rng.choices(pieces, k=rng.randint(1, 3)))

    for _ in range(3000):
        reply = rng.choice([edit(some(), some()), fenced(some() + "\n")])
        try:
            child = child_of(MARKED, reply)
        except Unusable:
            continue
        applied += 1
        assert regions.split(child)[::2] == regions.split(MARKED)[::2]
    assert applied > 500


def test_only_comments_and_layout_leave_the_identity_alone():
    assert identity("def f():\n\treturn 1  # one\n\n") == identity("def  f( ):\n  return 1\n")
    nested, flat = "if x:\n  a\n  b\n", "if x:\n  a\nb\n"
    different = [nested, flat, "'a b'", "'a  b'", "'#a'", "'#b'", "(", "((", "\0"]
    assert len(set(map(identity, different))) == len(different)


def _continuation(parent, beginning):
    found = (Continuation(parent, seed) for seed in range(200))
    return next(each for each in found if each.beginning.endswith(beginning))


@pytest.mark.parametrize(
    ("written", "child"),
    [
        (" 5\n", None),
        (" 5\n\n        max = 10\n", PLAIN.replace("y = 1", "y = 5")),
        (" 5\n    return y\n", PLAIN.replace("1\n\n        max = 10", "5")),
        (
            " 5\n    return 0\n\n\nprint(",
            "def f(x):\n    if x:\n        y = 5\n    return 0\n\n\nZ = 2\n",
        ),
        (" 5\n" + "        y += 1\n" * 6, PLAIN.replace("1\n", "5\n" + "        y += 1\n" * 5)),
    ],
)
def test_a_small_model_writes_until_it_is_back_with_the_parent(written, child):
    assert _continuation(PLAIN, "y =").program(written) == child


def test_a_small_model_is_begun_only_in_free_lines():
    ends = {Continuation(MARKED, seed).beginning.splitlines()[-1] for seed in range(50)}
    assert ends == {"    y =", "    LIMIT ="}
