import json
import os
import signal
import subprocess
import sys
import time

import jax
import numpy as np
import pytest

import evojax_elm as ex
from evojax_elm.cli import experiment
from evojax_elm.cli import main as command
from tests.support.jobs import preset
from tests.support.toys import assert_trees_equal

OWN_CODE = """
import evojax_elm as ex

def closeness(x):
    return -((x - 2) ** 2).sum()

def make(size=2):
    return ex.tasks.maximize(closeness, shape=size)

task = make(3)
"""
TOY = ["algorithm=tests.support.toys:Climber", "task=tests.support.toys:SPHERE", "target=none"]


def sets(*overrides):
    return [part for override in overrides for part in ("--set", override)]


@pytest.fixture
def call(monkeypatch, capsys):
    """Runs the command in this process; gives its exit status, output and error output."""
    monkeypatch.setattr(command, "_keep_compiled_programs", lambda: None)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["evojax-elm", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_:
            command.main()
        return exit_.value.code, *capsys.readouterr()

    return run


def test_list_names_every_preset(call):
    status, output, _ = call("list")
    assert not status
    assert [line.split()[0] for line in output.splitlines()] == list(experiment.presets())


@pytest.mark.parametrize("name", experiment.presets())
def test_every_preset_builds(name):
    loaded = preset(name)
    loaded.algorithm.check_spec(loaded.task.spec)
    options = loaded.options
    assert np.isfinite(options.get("generations") or options.get("evaluations") or options["calls"])


@pytest.mark.slow
def test_the_digits_preset_draws_the_digit_that_is_asked_for(key):
    from sklearn.datasets import load_digits
    from sklearn.svm import SVC

    loaded = experiment.load("diffusion-digits", ["task.environment.digit=7"])
    result = ex.run(loaded.algorithm, loaded.task, key, **loaded.options)
    pictures = loaded.task.controlled(result.best.phenotype).sample(key, 500).sample
    judge = SVC().fit(load_digits().data / 16, load_digits().target)
    assert np.mean(judge.predict(pictures.reshape(500, 64)) == 7) > 0.9


def test_the_first_command_solves_cartpole_and_saves_a_genome_that_does(tmp_path):
    output = subprocess.check_output(
        [sys.executable, "-m", "evojax_elm", "run", "neat-cartpole", "--out", tmp_path / "run"],
        env=os.environ | {"XDG_CACHE_HOME": str(tmp_path)},
        text=True,
    )
    assert output.startswith("NEAT on CartPole solved it.")
    assert list((tmp_path / "evojax_elm").iterdir())
    genome = ex.graph.from_dict(json.loads((tmp_path / "run/best.json").read_text())["genome"])
    evaluate = jax.vmap(ex.tasks.CartPole().evaluate, (0, None))
    keys = jax.random.split(jax.random.key(123), 100)
    assert evaluate(keys, ex.graph.develop(genome)).fitness.mean() >= 475


@pytest.mark.skipif(os.name == "nt", reason="sends a POSIX signal")
def test_ctrl_c_prints_the_summary_and_saves_the_run(tmp_path):
    arguments = [
        "run",
        "neat-xor",
        *sets(*TOY, "generations=none", "seconds=120"),
        "--out",
        tmp_path / "run",
    ]
    process = subprocess.Popen(
        [sys.executable, "-m", "evojax_elm", *arguments],
        env=os.environ | {"XDG_CACHE_HOME": str(tmp_path)},
        stdout=subprocess.PIPE,
        text=True,
    )
    while not (tmp_path / "run/history.csv").exists() and process.poll() is None:
        time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    assert "was interrupted" in process.communicate()[0]
    assert process.returncode == 130
    assert json.loads((tmp_path / "run/run.json").read_text())["result"]["stop"] == "interrupt"


def test_the_seed_decides_the_run(call):
    def best(seed):
        return call("run", "neat-xor", *sets(*TOY, "generations=2"), "--seed", seed)[
            1
        ].splitlines()[1]

    assert best(1) == best(1) != best(2)


def test_nested_settings_keep_the_defaults_around_them():
    overrides = [
        "algorithm.encoding.variation.mutation.responses.rate=0.5",
        'algorithm.encoding.activations=["relu", "sin"]',
        "algorithm.encoding.start.type=Layered",
        "algorithm.encoding.start.hidden=[3,2]",
        "algorithm.population_size = 12",
    ]
    encoding = (algorithm := experiment.load("neat-xor-paper", overrides).algorithm).encoding
    responses = encoding.variation.mutation.responses
    assert (responses.rate, responses.mean, encoding.variation.mutation.add_node) == (0.5, 1, 0.03)
    assert (encoding.activations, encoding.start.hidden) == (("relu", "sin"), (3, 2))
    assert algorithm.population_size == 12


@pytest.mark.parametrize(
    ("task", "size"),
    [
        ('task = "own_code:task"', 3),
        ('[task]\ntype = "own_code:make"\nsize = 4', 4),
        ('[task]\ntype = "maximize"\nf = "own_code:closeness"\nshape = [5]', 5),
    ],
)
def test_a_file_can_name_the_users_own_task(call, tmp_path, task, size):
    (tmp_path / "own_code.py").write_text(OWN_CODE)
    file = tmp_path / "mine.toml"
    file.write_text(f'generations = 60\nalgorithm = "tests.support.toys:Climber"\n{task}')
    assert not call("run", file, "--out", tmp_path / "run")[0]
    genome = json.loads((tmp_path / "run/best.json").read_text())["genome"]
    np.testing.assert_allclose(genome, [2] * size, atol=0.3)


def test_a_file_saved_on_windows_reads_like_a_clean_one(tmp_path):
    text = experiment.presets()["neat-cartpole"].read_text()
    (tmp_path / "mine.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    saved, clean = experiment.load(str(tmp_path / "mine.toml")), experiment.load("neat-cartpole")
    assert_trees_equal(vars(saved), vars(clean))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["neat-cartpol"], "did you mean 'neat-cartpole'?"),
        (["missing.toml"], "cannot read missing.toml"),
        (["neat-xor", "--seed", "-1"], "seed is -1"),
        (["neat-xor", "--seed", "one"], "--seed"),
        (["neat-xor", "--sed", "1"], "--seed"),
        *(
            (["neat-xor", *sets(*overrides.split())], message)
            for overrides, message in {
                "algorithm.populaton_size=5": "did you mean 'population_size'?",
                "population_size=5": "algorithm.population_size",
                "algorithm.population_size=many": "must be a valid integer",
                "algorithm.population_size=1": "greater than or equal to 2",
                "algorithm.selection.survival=1.5": "less than or equal to 1",
                "algorithm.selection=3": "must be a table",
                "algorithm.encoding.activations=['tan']": "did you mean 'tanh'?",
                "algorithm.encoding.capacity.connections=1": "the start needs 2",
                "algorithm.type=NEET": "did you mean 'NEAT'?",
                "algorithm.type=XOR": "the algorithm is a XOR",
                "algorithm.variation.mutation.add_node=0.1": "has no type",
                "task.type=Supervised": "task.inputs is missing",
                "task=no_such_module:task": "cannot import",
                "task=tests.support.toys:SPHERE": "has no target",
                "task=tests.support.toys:SPHERE target=0": "but sphere takes a vector",
                "generations=-3": "generations is -3",
                "generations.many=3": "not a table",
                "generations": "key=value",
            }.items()
        ),
    ],
)
def test_a_mistake_gets_one_line_before_anything_compiles(
    call, compilations, tmp_path, arguments, message
):
    jax.random.key(0)
    with compilations() as compiled:
        status, output, errors = call("run", *arguments, "--out", tmp_path / "run")
    assert (status, output, compiled) == (2, "", [])
    assert errors.count("\n") == 1 and message in errors
    assert not list(tmp_path.glob("run/*"))


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"a = = 1", "line 1"), (b"", "there is no algorithm"), ("a = 1".encode("utf-16"), "UTF-8")],
)
def test_a_broken_file_gets_one_line(call, tmp_path, content, message):
    (tmp_path / "mine.toml").write_bytes(content)
    status, _, errors = call("run", tmp_path / "mine.toml")
    assert status == 2 and errors.count("\n") == 1 and message in errors


def test_files_can_name_optimisers_emitters_restarts_and_pools(tmp_path):
    def loaded(algorithm, task='"ProjectedSphere"'):
        (tmp_path / "one.toml").write_text(f"algorithm = {algorithm}\ntask = {task}\n")
        return experiment.load(str(tmp_path / "one.toml"))

    ready = '{type = "optax:sgd", learning_rate = 0.1, momentum = 0.9}'
    assert loaded(f'{{type = "OpenES", optimizer = {ready}}}').algorithm.optimizer.update
    es = loaded('{type = "OpenES", optimizer = "optax:sgd", learning_rate = 0.5}').algorithm
    assert (es.optimizer.__name__, es.learning_rate) == ("sgd", 0.5)
    assert type(loaded('{type = "CMAES", restarts = "BIPOP"}').algorithm.restarts) is ex.BIPOP
    mixed = '{type = "Mixed", emitters = ["IsoLine", {type = "Gaussian", sigma = 2}]}'
    assert (
        loaded(f'{{type = "MAPElites", emitter = {mixed}}}').algorithm.emitter.emitters[1].sigma
        == 2
    )
    host = '{type = "minimize", f = "math:fsum", shape = 3, host = {type = "Pool", workers = 1}}'
    assert loaded('"CMAES"', host).task.pool.workers == 1


def test_resume_needs_trust_for_own_code_and_takes_only_a_new_budget(call, tmp_path):
    out = tmp_path / "run"
    assert not call("run", "neat-xor", *sets(*TOY, "generations=3"), "--out", out)[0]
    for arguments, message in (
        ((), "tests.support.toys:Climber, which the directory names"),
        (("--trust", "--set", "algorithm.sigma=1"), "cannot change algorithm"),
        (("--trust", "--coordinator", "127.0.0.1:1"), "together"),
    ):
        status, _, error = call("resume", out, *arguments)
        assert status == 2 and message in error
    assert not call("resume", out, "--trust", "--set", "generations=5")[0]
    assert "generations   5" in call("resume", out, "--trust")[1]
    status, _, error = call("run", "neat-xor", *sets(*TOY), "--seed", 1, "--out", out)
    assert status == 2 and "seed was 0, and is 1" in error


def test_a_sweep_table_prints_medians_and_writes_its_files(call, tmp_path):
    sweep = sets(*TOY, "generations=3", "sweep.seeds=6", "sweep.algorithm.sigma=[0.1, 0.4]")
    status, output, _ = call("run", "neat-xor", *sweep, "--out", tmp_path)
    assert not status and output.split()[:3] == ["algorithm.sigma", "measure", "median"]
    assert {path.name for path in tmp_path.iterdir()} == {"sweep.csv", "runs.csv", "sweep.png"}
    assert len((tmp_path / "runs.csv").read_text().splitlines()) == 13
    assert call("run", "neat-xor", *sweep, "--out", tmp_path)[0] == 2


@pytest.mark.slow
def test_tensorboard_gets_the_history(call, tmp_path):
    protocol = pytest.importorskip("tensorboardX.proto.event_pb2", reason="needs an extra")
    options = "--out", tmp_path / "run", "--tensorboard", tmp_path / "logs"
    assert not call("run", "neat-xor", *sets(*TOY, "generations=3"), *options)[0]
    (file,) = (tmp_path / "logs").iterdir()
    data, scores = file.read_bytes(), []
    while data:  # A record is its length, a checksum, an event and a checksum.
        length = int.from_bytes(data[:8], "little")
        event, data = protocol.Event.FromString(data[12 : 12 + length]), data[16 + length :]
        scores += [(event.step, x.simple_value) for x in event.summary.value if x.tag == "score"]
    assert scores == list(enumerate(ex.load(tmp_path / "run").history["score"], 1))
