import functools
import json
import shutil
import sys

import flax.linen as nn
import jax
import numpy as np
import optax
import pytest

import evojax_elm as ex
from evojax_elm.cli import experiment
from evojax_elm.engine.checks import checked_arguments
from evojax_elm.engine.store import names
from evojax_elm.engine.store.decode import SettingsDecoder, StateDecoder
from evojax_elm.engine.store.encode import SettingsEncoder, StateEncoder
from tests.support.jobs import FAMILIES, preset
from tests.support.stored_runs import FOLDER, response
from tests.support.toys import NOISY_SPHERE, SPHERE, Climber, assert_trees_close, assert_trees_equal
from tests.support.writers import jiggle

each_family = pytest.mark.parametrize("family", FAMILIES)


def edit(out, change):
    record = json.loads((out / "run.json").read_text())
    change(record)
    (out / "run.json").write_text(json.dumps(record))


@each_family
def test_stored_runs_of_format_2_keep_opening(family):
    result = ex.load(FOLDER / family)
    expected = json.loads((FOLDER / "expected.json").read_text())[family]
    assert (result.generations, result.stop) == (12, "generations")
    assert result.best.fitness == json.loads((FOLDER / family / "best.json").read_text())["fitness"]
    table = np.genfromtxt(FOLDER / family / "history.csv", np.float32, delimiter=",", names=True)
    assert_trees_equal({name: table[name] for name in result.history}, result.history)
    assert_trees_close(response(family, result.best.phenotype), np.array(expected))


@pytest.mark.parametrize(
    "family",
    [name if name == "es" else pytest.param(name, marks=pytest.mark.slow) for name in FAMILIES],
)
def test_stored_runs_of_format_2_keep_resuming(family, tmp_path):
    out = shutil.copytree(FOLDER / family, tmp_path / "run")
    before, stored = ex.load(out), experiment.stored(out, trust=True, overrides=["generations=13"])
    after = ex.run(stored.algorithm, stored.task, stored.key, out=out, **stored.options)
    assert after.state.generation == 13
    earlier = {name: rows[:12] for name, rows in after.history.items()}
    assert_trees_equal({name: earlier.pop(name) for name in before.history}, before.history)
    assert not any(rows.any() for rows in earlier.values())  # Columns that are newer than the run.


def test_any_kept_generation_is_the_result_of_a_run_that_long_and_seeds_another(key, tmp_path):
    algorithm = ex.OpenES(population_size=6, optimizer=optax.sgd(0.1, momentum=0.9))

    def run(generations, **options):
        return ex.run(algorithm, NOISY_SPHERE, key, generations=generations, **options)

    whole, short = run(9, out=tmp_path, checkpoints=ex.Checkpoints(every=4)), run(4)
    loaded = ex.load(tmp_path, generation=4)
    assert_trees_equal((loaded.best, loaded.history), (short.best, short.history))
    assert_trees_equal(run(5, state=loaded).state, whole.state)
    with pytest.raises(ex.ConfigurationError, match=r"keeps \[4, 8, 9\]"):
        ex.load(tmp_path, generation=5)


class Small(nn.Module):
    width: int

    @nn.compact
    def __call__(self, x):
        return nn.Dense(1)(nn.tanh(nn.Dense(self.width)(x)))


def test_a_phenotype_of_the_user_s_code_needs_trust_or_that_code(key, tmp_path):
    algorithm = ex.SNES(population_size=4, encoding=ex.Flax(module=Small(width=3)))
    result, x = ex.run(algorithm, ex.tasks.XOR(), key, generations=2, out=tmp_path), np.ones(2)
    untrusted = ex.load(tmp_path)
    assert_trees_equal(untrusted.best.genome, result.best.genome)
    with pytest.raises(ex.ConfigurationError, match=r"test_load:Small.*trust=True"):
        untrusted.best.phenotype(x)
    for options in ({"trust": True}, {"algorithm": algorithm}):
        assert_trees_close(ex.load(tmp_path, **options).best.phenotype(x), result.best.phenotype(x))


@pytest.mark.parametrize(
    "form",
    [
        {"code": "planted:Thing", "fields": {}},
        {"partial": {"code": "planted:f"}, "arguments": [], "keywords": {}, "leaves": True},
        {"type": "tasks.Gymnasium", "fields": {"name": "planted:Thing-v0"}},
        {"function": "core.require"},
        {"type": "planted.Thing", "fields": {}},
    ],
)
def test_loading_imports_nothing_that_the_directory_names(form, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    out = shutil.copytree(FOLDER / "cma", tmp_path / "run")
    edit(out, lambda record: record["algorithm"]["fields"].update(encoding=form))
    with pytest.raises(ex.ConfigurationError, match=r"trust=True|does not have"):
        ex.load(out).best.phenotype()
    with pytest.raises(ex.ConfigurationError, match=r"--trust|does not have"):
        experiment.stored(out, trust=False)
    assert "planted" not in sys.modules


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda out: shutil.rmtree(out), "holds no run"),
        (lambda out: shutil.rmtree(out / "checkpoints"), "resume the run first"),
        (lambda out: (out / "run.json").write_text("{"), "cannot read"),
        (lambda out: edit(out, lambda record: record.update(format_version=3)), "upgrade"),
    ],
)
def test_what_cannot_be_loaded_says_why(change, message, tmp_path):
    change(out := shutil.copytree(FOLDER / "cma", tmp_path / "run"))
    with pytest.raises(ex.ConfigurationError, match=message):
        ex.load(out)


def test_the_user_s_own_algorithm_leaves_its_numbers_readable(key, tmp_path):
    result = ex.run(Climber(), SPHERE, key, generations=3, out=tmp_path)
    loaded = ex.load(tmp_path)
    assert_trees_equal((loaded.state, loaded.best.genome), (result.state, result.best.genome))


def test_any_state_survives_with_every_bit(key):
    numbers = np.array([np.nan, -0.0, 1e-45, -np.inf], np.float32)
    state = {
        "numbers": [numbers, numbers.astype(jax.numpy.bfloat16), np.zeros((0, 3), bool)],
        "by number": {2: (np.uint32(2**32 - 1), None), 1: jax.random.split(key)},
        "plain": ("text", float("inf"), 3),
    }
    encode = StateEncoder()
    again = StateDecoder(encode.arrays)(json.loads(json.dumps(encode(state), allow_nan=False)))
    assert jax.tree.structure(again) == jax.tree.structure(state)
    assert StateEncoder()(again) == encode(state)


@pytest.mark.parametrize("name", experiment.presets())
def test_every_preset_comes_back_from_its_settings_without_trust(name):
    made = preset(name)
    checked = functools.partial(checked_arguments, has_host=True)
    given, encode = checked(made.algorithm, made.task, made.key), SettingsEncoder()
    again = SettingsDecoder(encode.arrays, trust=False)(json.loads(json.dumps(encode(given))))
    assert_trees_equal(checked(*again)[:2], given[:2])


def test_no_two_classes_of_the_library_share_a_stored_name():
    ours = [kind for kind in _subclasses(ex.Struct) if kind.__module__.startswith("evojax_elm")]
    assert all(names.library_name(kind) for kind in ours)


def _subclasses(kind):
    return [each for child in kind.__subclasses__() for each in (child, *_subclasses(child))]


@pytest.mark.slow
@pytest.mark.parametrize("name", experiment.presets())
def test_every_preset_loads_and_resumes(name, tmp_path):
    made = preset(name)
    stand_ins = {ex.ELM: {"model": jiggle}, ex.Interactive: {"chooser": lambda _: 0, "shown": 4}}
    changes = stand_ins.get(type(made.algorithm), {})
    arguments = made.algorithm.replace(population_size=8, **changes), made.task, made.key
    first = ex.run(*arguments, generations=2, out=tmp_path)
    assert_trees_close(ex.load(tmp_path), first)
    resumed = ex.run(*arguments, generations=3, out=tmp_path)
    assert_trees_equal(resumed, ex.run(*arguments, generations=3))
