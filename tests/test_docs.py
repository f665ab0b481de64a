"""The code of the README, the manual and the examples runs as it stands, on a small budget."""

import functools
import json
import re
import runpy
import shlex
import shutil
import sys
import tomllib
from pathlib import Path

import jax
import jax.numpy as jnp
import neat.export
import numpy as np
import pytest

import evojax_elm as ex
from evojax_elm.cli import build, conduct, experiment
from evojax_elm.cli import main as command
from tests.support import neat_python
from tests.support.writers import fenced, parent_in

pytestmark = pytest.mark.docs

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```(python|sh|toml|json)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    x for x in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if BLOCK.search(x.read_text())
]
EXAMPLES = sorted([*ROOT.glob("examples/*.py"), *ROOT.glob("examples/**/*.toml")])
MOST = {"generations": 3, "evaluations": 600, "calls": 4, "seeds": 2, "steps": 10}


def small(function):
    def call(*arguments, **options):
        lower = {name: min(options[name], x) for name, x in MOST.items() if options.get(name)}
        return function(*arguments, **options | lower)

    return call


def offline(kind):
    """It is made, so its settings are checked, and then a function answers in its place."""

    @functools.wraps(kind, updated=())
    def make(**settings):
        kind(**settings)
        return ex.programs.FunctionModel(f=lambda prompt: fenced(parent_in(prompt) + "\nmore = 1"))

    return make


@pytest.fixture
def workplace(monkeypatch, tmp_path):
    """An empty folder but for a neat-python project; with no download, server or person."""
    for name in ("run", "sweep", "compare", "fine_tune"):
        monkeypatch.setattr(ex, name, small(getattr(ex, name)))
    monkeypatch.setattr(conduct, "run", unattended(ex.run))
    monkeypatch.setattr(command, "_keep_compiled_programs", lambda: None)
    monkeypatch.setattr(ex.programs, "Endpoint", offline(ex.programs.Endpoint))
    monkeypatch.setitem(build.TYPES, "LocalModel", offline(ex.programs.LocalModel))
    tiny = ex.diffusion.load_unet(ROOT / "tests/data/unets/like-cifar")
    monkeypatch.setattr(ex.diffusion, "load_unet", lambda name: tiny)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")

    config = neat_python.their_config(neat_python.written(tmp_path).rename("config-feedforward"))
    genome = next(iter(neat.Population(config).population.values()))
    neat.export.export_network_json(
        neat.nn.FeedForwardNetwork.create(genome, config), "winner.json"
    )


def unattended(run):
    def call(algorithm, *arguments, **options):
        if isinstance(algorithm, ex.Interactive):
            algorithm = algorithm.replace(chooser=lambda shown: 0)
        return run(algorithm, *arguments, **options)

    return call


def shell(text):
    for line in text.splitlines():
        if line.startswith("evojax-elm "):
            assert not command.app(shlex.split(line, comments=True)[1:], standalone_mode=False)


def toml(text):
    """A part of an experiment is completed, so that it can be checked too."""
    table = tomllib.loads(text)
    missing = [
        f"{x}={kind}" for x, kind in (("algorithm", "SNES"), ("task", "XOR")) if x not in table
    ]
    Path(name := "part.toml" if missing else "experiment.toml").write_text(text)
    experiment.load(name, missing)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page(page, workplace):
    names = {"jax": jax, "jnp": jnp, "np": np, "ex": ex, "key": jax.random.key(0)}
    names = {"__name__": "__main__"} | ({} if page.stem in ("README", "index") else names)
    ways = {
        "python": lambda text: exec(compile(text, page, "exec"), names),
        "sh": shell,
        "toml": toml,
        "json": lambda text: ex.graph.from_dict(json.loads(text)),
    }
    for language, text in BLOCK.findall(page.read_text()):
        ways[language](text)
    if result := names.get("result"):
        assert np.isfinite(result.best.fitness)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_an_example(example, workplace, capsys):
    if example.suffix == ".py":
        runpy.run_path(str(example), run_name="__main__")
    else:
        shell(f"evojax-elm run {shlex.quote(str(example))}")
    printed = capsys.readouterr().out
    assert re.search(r"\d", printed) and not re.search(r"\b(nan|inf)\b", printed)


def test_the_manual_shows_every_example_and_public_name():
    shown = "".join(page.read_text() for page in ROOT.glob("docs/**/*.md"))
    assert all(f'"{example.relative_to(ROOT).as_posix()}"' in shown for example in EXAMPLES)
    entries = [
        re.sub(r"^evojax_elm\.", "", x) for x in re.findall(r"^::: (\S+)", shown, re.MULTILINE)
    ]
    parts = [functools.reduce(getattr, entry.split("."), ex) for entry in entries]
    documented = [*parts, *(getattr(x, name) for x in parts for name in getattr(x, "__all__", ()))]
    assert [name for name in ex.__all__ if getattr(ex, name) not in documented] == []
