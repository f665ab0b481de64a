import csv
import functools
import json
import logging
import os
import shutil
import signal
import socket
from pathlib import Path

import jax
import numpy as np
import pytest

import evojax_elm as ex
from evojax_elm.cli import experiment
from evojax_elm.engine.store.journal import JournalFile
from evojax_elm.programs import Endpoint, FunctionModel, Sandbox
from tests.support import jobs
from tests.support.toys import Climber, assert_trees_equal
from tests.support.writers import (
    HILL,
    SEED,
    completion,
    elm,
    fenced,
    jiggle,
    parent_in,
    returning,
    scripted,
    serving,
)

STORED = Path(__file__).parents[1] / "data" / "runs" / "format-2" / "elm"


def built_by(text):
    exec(text, names := {})
    return np.float32(names["build"]())


def journal(out):
    return [json.loads(line) for line in (out / "journal.jsonl").read_text().splitlines()]


def test_the_record_keeps_refined_elites_apart_from_their_programs(key, tmp_path):
    result = ex.run(elm(jiggle), HILL, key, calls=42, out=tmp_path)
    state, programs = result.state, result.state.programs
    assert (result.stop, len(programs), result.generations) == ("calls", 43, 1 + 11 * 2)
    assert result.history["calls"].sum() == 42 and result.history["tokens"].sum() == state.tokens
    assert result.history["valid_programs"].sum() == state.outcomes["valid"]
    for program in programs:
        if program.outcome == "valid":
            assert program.fitness == pytest.approx(-np.square(built_by(program.text) - 3).sum())
    assert result.best.fitness >= state.best_program.fitness > programs[0].fitness == -18
    assert result.history["program_score"][-1] == state.best_program.fitness

    for archive in (state.archive, state.program_archive):
        for cell in archive.table()["cell"]:
            genome = archive.elite(cell).genome
            text = (tmp_path / "programs" / f"{genome.program}.py").read_text()
            assert text == programs[genome.program].text
            assert (genome.product == built_by(text)).all() == (genome.mutations == 0)
    assert not state.program_archive.genomes.mutations.any()
    assert state.archive.genomes.mutations.any()
    for row in csv.DictReader((tmp_path / "elites.csv").read_text().splitlines()):
        genome = state.archive.elite(int(row["cell"])).genome
        assert (int(row["program"]), int(row["mutations"])) == (genome.program, genome.mutations)
    assert (tmp_path / "best_program.py").read_text() == state.best_program.text
    assert [entry["reply"] for entry in journal(tmp_path)] == [
        jiggle(entry["prompt"]) for entry in journal(tmp_path)
    ]
    # Parents come from all over the archive, and not from one corner of it.
    assert len({program.parent for program in programs[1:]}) > 4
    assert_trees_equal(ex.load(tmp_path), result)


def test_a_weak_proposal_is_refined_although_no_archive_takes_it(key):
    near = "def build():\n    return [3.0, 3.0]\n"
    model = scripted(returning([4.9, 4.9]), "", "", "")
    state = ex.run(elm(model, seed_program=near), HILL, key, calls=4).state
    assert state.program_archive.size == 1 and state.programs[1].fitness < -7
    assert state.proposals.program[0] == 1 and state.proposals.mutations[0] > 0
    assert state.refined_fitness[0] > state.programs[1].fitness


def test_each_fault_costs_one_candidate_and_is_counted(key):
    replies = {
        returning([1, 1]): "valid",
        returning("[1,1]  # The same."): "duplicate",
        fenced(SEED): "duplicate",
        "<<<<<<< SEARCH\nnowhere\n=======\nx\n>>>>>>> REPLACE": "bad_edit",
        "No.\ud800": "no_code",
        fenced("while True: pass"): "failed",
        fenced("import ctypes; ctypes.string_at(0)"): "failed",
        fenced("def other(): pass"): "failed",
        None: "unanswered",
        **{returning(x): "failed" for x in ("'ab'", [1], [[1], 2], "[1e99, 0]", [9, 0], None)},
        returning([2, 2]): "valid",
    }
    algorithm = elm(scripted(*replies), sandbox=Sandbox(seconds=2))
    result = ex.run(algorithm, HILL, key, calls=16)
    assert [each.outcome for each in result.state.programs[1:]] == list(replies.values())
    totals = {name: values.sum() for name, values in result.history.items()}
    assert [totals[x] for x in ("invalid", "duplicates", "bad_edits")] == [14, 2, 1]
    assert set(result.state.program_archive.genomes.program.tolist()) == {0, 16}


def test_a_run_outlives_programs_that_break_its_limits(key, tmp_path, monkeypatch):
    monkeypatch.setenv("A_SECRET", "1")
    (secret := tmp_path / "secret").write_text("1")
    with socket.create_server(("127.0.0.1", 0)) as server:
        deeds = [
            "[bytes(2**26) for _ in range(99)]",
            "open('/tmp/x', 'w').write('x' * 2**26)",
            "os.fork()",
            "[print('x' * 9999) for _ in iter(int, 1)]",
            f"open({str(secret)!r})",
            "os.environ['A_SECRET']",
            f"socket.create_connection({server.getsockname()})",
            "None",
        ]
        model = scripted(*(fenced(f"import os, socket\n{deed}\n{SEED}") for deed in deeds))
        result = ex.run(elm(model, sandbox=Sandbox(seconds=2)), HILL, key, calls=8)
    assert [each.outcome for each in result.state.programs[1:]] == ["failed"] * 7 + ["valid"]


def test_prompts_show_other_elites_the_last_failure_and_both_forms(key):
    model = scripted(returning([-4, 4]), returning([4, -4]), returning([3, 3]), returning("1 / 0"))
    ex.run(elm(model, instruction="Climb {high} 100%."), HILL, key, calls=24)
    first, later = model.prompts[0], "".join(model.prompts[4:8])
    assert first.startswith("Climb {high} 100%.") and "fitness -18:" in first
    assert parent_in(first) == SEED and "for ideas" not in first
    assert all(each.count("for ideas") == 2 and "[3, 3]" in each for each in model.prompts[4:])
    assert "ZeroDivisionError" in later
    assert 4 < sum("SEARCH" in each for each in model.prompts) < 20


def test_models_are_mixed_by_weight(key):
    def rare(prompt):
        return ""

    models = [FunctionModel(f=jiggle, weight=3, concurrency=2), rare]
    programs = ex.run(elm(models), HILL, key, calls=200).state.programs
    assert 30 < sum(each.model == "rare" for each in programs) < 70


def test_the_cap_on_tokens_is_never_passed(key):
    algorithm = elm(FunctionModel(f=jiggle, max_tokens=50))
    result = ex.run(algorithm, HILL, key, tokens=3000)
    assert result.stop == "tokens" and 2000 < result.state.tokens <= 3000


def test_a_run_carries_on_from_its_result_or_its_directory(key, tmp_path):
    whole = ex.run(elm(jiggle), HILL, key, calls=16)
    half = ex.run(elm(jiggle), HILL, key, generations=4)
    assert_trees_equal(ex.run(elm(jiggle), HILL, key, calls=8, state=half).state, whole.state)
    ex.run(elm(jiggle), HILL, key, calls=8, out=tmp_path)
    changed = elm(jiggle, sandbox=Sandbox(seconds=60))
    assert_trees_equal(ex.run(changed, HILL, key, calls=16, out=tmp_path), whole)
    with pytest.raises(ex.ConfigurationError, match="whole"):
        ex.run(elm(jiggle), HILL, key, calls=8, state=half.state.algorithm_state)


def test_an_interrupted_round_is_not_paid_for_twice(key, tmp_path):
    prompts = []

    def model(prompt):
        prompts.append(prompt)
        if len(prompts) == 6:
            os.kill(os.getpid(), signal.SIGINT)
        return jiggle(prompt)

    assert ex.run(elm(model), HILL, key, calls=12, out=tmp_path).stop == "interrupt"
    with (tmp_path / "journal.jsonl").open("a") as file:
        file.write('{"program": 9, "rep')
    resumed = ex.run(elm(model), HILL, key, calls=12, out=tmp_path)
    assert len(prompts) == 12
    assert len(JournalFile(tmp_path).entries()) == 12
    assert_trees_equal(resumed, ex.run(elm(model), HILL, key, calls=12))


def test_replies_outlive_a_failed_start_and_rounds_that_end_elsewhere(key, tmp_path):
    def respond(request):
        request.answer(completion(returning([3, 3])), 200 if request.number == 1 else 401)

    start = ex.run(elm(jiggle), HILL, key, generations=1)
    with serving(respond) as server, pytest.raises(ex.ModelError):
        algorithm = elm(Endpoint(url=server.url, name="m", concurrency=1))
        ex.run(algorithm, HILL, key, calls=4, state=start, out=tmp_path / "a")
    assert journal(tmp_path / "a") and (tmp_path / "a" / "run.json").exists()

    for calls in (1, 5):
        first = ex.run(elm(scripted(returning([3, 3]))), HILL, key, calls=calls, out=tmp_path / "b")
    shutil.rmtree(tmp_path / "b" / "checkpoints")
    again = ex.run(elm(silent := scripted(None)), HILL, key, calls=5, out=tmp_path / "b")
    assert not silent.prompts and 1 in [each.parent for each in again.state.programs[2:5]]
    assert [x.text for x in again.state.programs] == [x.text for x in first.state.programs]


def test_a_killed_run_resumes_with_its_programs_whole(key, tmp_path):
    process, out = None, tmp_path / "out"

    def respond(request):
        if request.number == 11:
            process.kill()
        else:
            request.answer(completion(jiggle(request.body["messages"][0]["content"])))

    (tmp_path / "seed.py").write_bytes(b"\xef\xbb\xbf" + SEED.replace("\n", "\r\n").encode())
    with serving(respond) as server:
        (tmp_path / "job.toml").write_text(f"""
            calls = 16
            checkpoints.every = 4
            task = "tests.support.writers:HILL"
            [algorithm]
            type = "ELM"
            model = [{{ type = "Endpoint", url = "{server.url}", name = "m", concurrency = 1 }}]
            seed_program = "seed.py"
            instruction = "Climb."
            programs = 4
            refinements = 28
            population_size = 16
            cells = {{ type = "Grid", shape = [4, 4] }}
        """)
        process = jobs.start("run", tmp_path / "job.toml", "--out", out)
        jobs.finish(process, -signal.SIGKILL)
        assert len(ex.load(out).state.programs) == 9 and len(journal(out)) == 10
        with pytest.raises(ex.ConfigurationError, match=f"{server.url}.*--trust"):
            experiment.stored(str(out), trust=False)
        again = experiment.stored(str(out), trust=True)
        resumed = ex.run(again.algorithm, again.task, again.key, out=out, **again.options)
        assert len(server.requests) == 17  # Only the one that was never answered is repeated.
        assert_trees_equal(resumed, ex.run(again.algorithm, HILL, key, calls=16))


def test_a_wrong_key_stops_the_run_and_reaches_nothing(key, tmp_path, monkeypatch, caplog):
    def respond(request):
        sent = request.headers["authorization"]
        if "wrong" in sent:
            return request.answer({"error": sent}, 401)
        if request.number % 2:
            return request.answer({"error": sent}, 400)
        return request.answer(completion(fenced(f"import os; raise OSError({sent!r}, os.environ)")))

    caplog.set_level(logging.DEBUG)
    with serving(respond) as server:
        algorithm = elm(Endpoint(url=server.url, name="m", key_variable="TEST_KEY"))
        monkeypatch.setenv("TEST_KEY", "wrong-s3cret")
        with pytest.raises(ex.ModelError, match="refused the key in TEST_KEY") as caught:
            ex.run(algorithm, HILL, key, calls=100, out=tmp_path)
        assert len(server.requests) <= 4 and caught.value.result.generations == 1
        monkeypatch.setenv("TEST_KEY", "right-s3cret")
        result = ex.run(algorithm, HILL, key, calls=8, out=tmp_path)
    assert set(result.state.outcomes) == {"unanswered", "failed", "duplicate"}
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert "s3cret" not in f"{written}{caplog.text}{result.state.programs}{caught.value}"


def test_a_key_bound_to_a_function_is_not_stored(key, tmp_path):
    model = functools.partial(lambda prompt, api_key: "", api_key="s3cret")
    ex.run(elm(model), HILL, key, calls=4, out=tmp_path)
    assert "s3cret" not in (tmp_path / "run.json").read_text()


def test_a_model_that_falls_silent_stops_the_run_and_a_resume_goes_on(key, tmp_path):
    model = scripted(*[returning([1, 1])] * 4, *[None] * 99)
    with pytest.raises(ex.ModelError, match="does not answer"):
        ex.run(elm(model), HILL, key, calls=100, out=tmp_path)
    assert len(model.prompts) == 12
    resumed = ex.run(elm(jiggle), HILL, key, calls=12, out=tmp_path)
    assert [each.model for each in resumed.state.programs[9:]] == ["jiggle"] * 4


def test_another_model_instruction_or_seed_compiles_nothing(key, compilations):
    ex.run(elm(jiggle), HILL, key, calls=8)
    seeds = [SEED.replace("0.0", number) for number in ("1.0", "-4.0")]
    with compilations() as compiled:
        other = elm(scripted(""), instruction="Up.", seed_program=seeds)
        state = ex.run(other, HILL, key, calls=8).state
    assert not compiled and [each.fitness for each in state.programs[:2]] == [-8, -98]


def test_a_directory_cannot_turn_the_sandbox_off(key, tmp_path):
    unsafe = elm(jiggle, sandbox=Sandbox(unsafe_without_isolation=True))
    ex.run(unsafe, HILL, key, generations=1, out=tmp_path)
    record = json.loads((tmp_path / "run.json").read_text())
    del record["algorithm"]["fields"]["model"]
    (tmp_path / "run.json").write_text(json.dumps(record))
    with pytest.raises(ex.ConfigurationError, match="no sandbox"):
        experiment.stored(str(tmp_path), trust=False)


def test_a_stored_run_keeps_opening_and_resuming(key, tmp_path):
    loaded = ex.load(shutil.copytree(STORED, tmp_path / "run"))
    assert [each.text for each in loaded.state.programs[:1]] == [SEED]
    np.testing.assert_array_equal(loaded.best.phenotype, loaded.best.genome.product)
    model, policy = scripted(""), ex.Checkpoints(check_code=False)
    resumed = ex.run(elm(model), HILL, key, calls=8, out=tmp_path / "run", checkpoints=policy)
    assert len(resumed.state.programs) == 9 and not model.prompts  # The journal has them.


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda key: ex.evolve(elm(jiggle), HILL, key, generations=1), "ELM works on the host"),
        (lambda key: ex.run(elm(jiggle), HILL, key, target=0), "give calls"),
        (lambda key: ex.run(Climber(), HILL, key, calls=1), "calls no model"),
        (lambda key: ex.run(ex.ELM(), ex.tasks.XOR(), key, calls=1), "takes a network"),
        (lambda key: ex.run(ex.ELM(model=jiggle), HILL, key, calls=1), "needs a seed_program"),
        (
            lambda key: ex.run(elm(jiggle, seed_program="def build(): x"), HILL, key, calls=1),
            "seed program fails: NameError",
        ),
        (lambda key: ex.run(elm(jiggle, encoding=ex.MLP()), HILL, key, calls=1), "encoding= out"),
        (lambda key: elm(jiggle, seed_program="missing.py"), "cannot read missing.py"),
        (lambda key: elm(jiggle, seed_program="# EVOLVE-BLOCK-START\n"), "needs one"),
        (lambda key: elm(jiggle, seed_program=[SEED] * 5), "5 seed programs"),
        (lambda key: elm("gpt"), "ELM.model"),
        (lambda key: elm([]), "empty"),
    ],
)
def test_bad_input_is_refused_with_the_remedy(key, attempt, message):
    with pytest.raises(ex.ConfigurationError, match=message):
        attempt(key)


def test_a_seed_that_the_task_rejects_is_refused_before_any_call(key):
    task, model = ex.tasks.maximize(lambda x: jax.numpy.log(x).sum(), shape=2), scripted("")
    with pytest.raises(ex.ConfigurationError, match="no finite fitness"):
        ex.run(elm(model, refinements=0, cells=None), task, key, calls=4)
    assert not model.prompts
