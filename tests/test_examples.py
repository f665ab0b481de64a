"""Each example runs as shipped, and the figure that it ends with is good."""

import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parent.parent / "examples"


def figures(name, capsys):
    runpy.run_path(str(EXAMPLES / name), run_name="__main__")
    return [float(line.split()[-1]) for line in capsys.readouterr().out.splitlines()]


@pytest.mark.slow
def test_acrobot(capsys):
    pytest.importorskip("gymnax", reason="needs the gymnax extra")
    assert figures("acrobot.py", capsys)[0] > -100


@pytest.mark.slow
def test_own_environment(capsys):
    # Standing still earns -30.
    assert figures("own_environment.py", capsys)[0] > -5


@pytest.mark.slow
def test_ask_and_tell(capsys):
    # The best straight line has 0.21.
    assert figures("ask_and_tell.py", capsys)[0] < 0.05


@pytest.mark.slow
def test_sweep(capsys):
    without_hidden_nodes, with_them = figures("sweep.py", capsys)
    assert without_hidden_nodes == 0 and with_them >= 8


@pytest.mark.slow
def test_digits(capsys):
    assert figures("digits.py", capsys)[0] >= 0.95


@pytest.mark.slow
def test_polish(capsys):
    found, polished = figures("polish.py", capsys)
    assert found < polished


@pytest.mark.slow
def test_repertoire(capsys):
    coverage, miss = figures("repertoire.py", capsys)
    assert coverage > 0.5 and miss < 0.05


@pytest.mark.slow
def test_small_jpegs(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    plain, steered = figures("small_jpegs.py", capsys)
    assert steered < 0.9 * plain and (tmp_path / "small_jpegs.png").exists()
