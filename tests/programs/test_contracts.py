import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import evojax_elm as ex
from evojax_elm.cli import experiment
from evojax_elm.programs import ProgramError, ProgramTask, Sandbox
from evojax_elm.programs.contracts import contract_for
from evojax_elm.programs.sandbox.running import Workshop
from tests.support.writers import fenced, jiggle, scripted

EXAMPLE = Path(__file__).parents[2] / "examples" / "packing" / "packing.toml"
WALKER = """
from openelm.environments.sodaracer.walker import walker_creator
from openelm.environments.sodaracer.walker.walk_creator import walker_creator

def make_walker():
    wc = walker_creator()
    a, b, c = wc.add_joint(0, 0), wc.add_joint(10, 0), wc.add_joint(np.int64(5), math.sqrt(25))
    wc.add_muscle(a, b, 4, phase=np.float32(0.5))
    wc.add_muscle(c, a)
    wc.add_muscle(c, c)
    return wc.get_walker()
"""


@pytest.fixture(scope="module")
def build():
    with Workshop(Sandbox(seconds=20, workers=1)) as workshop:

        def built(task, text):
            kind = contract_for(task.spec)
            shapes = ex.ELM().genome_shapes(task.spec).product
            blank = jax.tree.map(lambda like: np.zeros(like.shape, like.dtype), shapes)
            contract = kind(task, kind.default_encoding, blank)
            return workshop.submit(text or contract.seed_program, contract.build).result()[0]

        yield built


def test_openelms_walker_programs_run_unchanged(build):
    walker = build(ex.tasks.Sodarace(), WALKER).to_dict()
    np.testing.assert_allclose(walker["joints"], [[0, 0], [2.2, 0], [1.1, -1.1]], rtol=1e-6)
    assert walker["muscles"] == [
        [0, 1, {"type": "muscle", "amplitude": 4, "phase": 0.5}],
        [2, 0, {"type": "distance", "amplitude": 0, "phase": 0}],
    ]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("b, 4", "b, 11", "amplitude"),
        ("b, 4", "b, math.nan", "amplitude"),
        ("(10, 0)", "(0, 0.001)", "lie on each other"),
        ("(10, 0)", "(44, 0)", "width is 2.00 times"),
        ("(c, a)", "(c, 3)", "two joints"),
        ("wc.add_muscle(c, a)", "[wc.add_joint(x, 1) for x in range(22)]", "25 joints"),
        ("wc.add_muscle(c, a)", "wc.muscles.append([0, 7, {}])", "links joints 0 and 7"),
        ("wc.get_walker()", "wc.joints", "must return wc.get_walker"),
        ("wc.get_walker()", "{'joints': [np.eye(2)], 'muscles': [np.eye(3)]}", "joints"),
    ],
)
def test_a_walker_that_breaks_a_rule_is_told_which(build, old, new, cause):
    with pytest.raises(ProgramError, match=cause):
        build(ex.tasks.Sodarace(), WALKER.replace(old, new))


def test_the_default_seed_fits_any_picture_and_values_are_clipped(build):
    task = ex.tasks.ImageOptim(target_img=np.zeros((6, 9, 3)))
    assert build(task, None).canvas.max() == 120
    canvas = build(task, "draw = lambda: np.full((6, 9, 3), (-4, 99.6, 1e6))").canvas
    assert canvas[0, 0].tolist() == [0, 100, 255]
    with pytest.raises(ProgramError, match=r"shape \(6, 9\), not \(6, 9, 3\)"):
        build(task, "draw = lambda: np.zeros((6, 9))")


def test_a_program_that_draws_the_target_solves_the_task(key):
    disc = """
def draw():
    y, x = np.indices((32, 32))
    return ((x - 16) ** 2 + (y - 16) ** 2 <= 100)[..., None] * np.array([255, 255, 0])
"""
    model, task = scripted("", "", "", fenced(disc)), ex.tasks.ImageOptim()
    algorithm = ex.ELM(model=model, programs=2, refinements=100, population_size=32)
    result = ex.run(algorithm, task, key, calls=20, target=0)
    assert result.stop == "target" and len(model.prompts) == 4
    assert (result.best.genome.program, result.best.genome.mutations) == (4, 0)
    np.testing.assert_array_equal(result.best.phenotype, task.target_img)
    assert "(0, 0, 0)" in model.prompts[0]
    assert result.history["score"][-2] > result.state.programs[0].fitness  # By shapes painted on.


def test_a_walker_scores_as_its_dict_does(key):
    task = ex.tasks.Sodarace(eval_ms=3500)
    small = ex.sodarace.Walkers(max_joints=4, max_muscles=4)
    algorithm = ex.ELM(model=jiggle, seed_program=WALKER, refinements=0, encoding=small)
    result = ex.run(algorithm, task, key, generations=1)
    walker = ex.sodarace.Walker.from_dict(result.best.phenotype.to_dict(), max_joints=4)
    assert result.state.programs[0].fitness == pytest.approx(
        float(task.evaluate(key, walker).fitness), abs=1e-3
    )


def test_the_packing_example_scores_programs_outside_their_sandbox(key, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    made = experiment.load(str(EXAMPLE))
    cheat = "import bins; bins.CAPACITY = 1; scores = gaps"
    model = scripted(*map(fenced, ("scores = -gaps", cheat, "return 0", "return {'fitness': 9}")))
    state = ex.run(made.algorithm.replace(model=model, programs=4), made.task, key, calls=8).state
    seed, best_fit, *others = state.programs[:5]

    def bins_used(pick):
        gaps = []
        for item in np.random.default_rng(0).integers(10, 70, 200):
            fitting = [gap for gap in (*gaps, 100) if gap >= item]
            if (gap := pick(fitting)) < 100:
                gaps.remove(gap)
            gaps.append(gap - item)
        return len(gaps)

    assert f"used {bins_used(max)} bins" in seed.feedback
    assert f"used {bins_used(min)} bins" in best_fit.feedback in model.prompts[-1]
    assert state.best_program == best_fit
    causes = "ModuleNotFoundError", "does not fit", "evaluator raised TypeError"
    assert all(cause in each.feedback for cause, each in zip(causes, others, strict=True))


def test_an_evaluators_descriptor_sorts_the_archive(key):
    def evaluator(program):
        return {"fitness": program.f(), "descriptor": program.f() % 2}

    model = scripted(*(fenced(f"f = lambda: {number}") for number in (3, 4, 1, "math.nan")))
    settings = {"seed_program": "f = int", "instruction": "More.", "cells": ex.Grid(shape=(2,))}
    algorithm = ex.ELM(model=model, programs=4, **settings)
    task = ProgramTask(evaluator=evaluator, descriptor_bounds=(0, 1))
    assert ex.run(algorithm, task, key, calls=4).state.archive.fitness.tolist() == [4, 3]
    with pytest.raises(ex.ConfigurationError, match="descriptor exactly if"):
        ex.run(algorithm, ProgramTask(evaluator=evaluator), key, calls=4)
    with pytest.raises(ex.ConfigurationError, match="no array to refine"):
        ex.run(algorithm.replace(refinements=9), task, key, calls=4)
    with pytest.raises(ex.ConfigurationError, match="try ELM"):
        ex.run(ex.CMAES(), task, key, generations=1)


@pytest.mark.slow
def test_a_host_task_scores_and_refines_what_programs_build(key):
    task = ex.tasks.maximize(
        lambda x: -float(np.abs(x - 1).sum()), shape=2, host=ex.Pool(workers=0)
    )
    settings = {"seed_program": "build = lambda: [0.0, 0.0]", "instruction": "Go to 1, 1."}
    algorithm = ex.ELM(model=jiggle, refinements=100, population_size=32, **settings)
    result = ex.run(algorithm, task, key, calls=16)
    assert result.best.fitness > result.state.best_program.fitness > -2


@pytest.mark.slow
@pytest.mark.parametrize("name", ["elm-image", "elm-sodarace"])
def test_the_presets_run_with_a_real_model(name, key):
    pytest.importorskip("transformers", reason="needs the local extra")
    made = experiment.load(name, ["algorithm.model.name=HuggingFaceTB/SmolLM2-135M-Instruct"])
    result = ex.run(made.algorithm.replace(refinements=256), made.task, key, calls=8)
    assert result.state.outcomes["valid"] >= 2
    assert result.best.fitness > result.state.programs[0].fitness
