import contextlib
import errno
import json
import logging
import os
import signal
import subprocess
import sys
import threading

import jax
import numpy as np
import pytest

import evojax_elm as ex
from evojax_elm.engine.store import bundle, files, lock, outputs
from tests.support.toys import NOISY_SPHERE, SPHERE, Climber, assert_trees_equal

KEY = jax.random.key(0)
EVERY_FOUR = ex.Checkpoints(every=4)


class Killed(BaseException):
    """Nothing in the library catches it, so nothing more is saved."""


def run(out=None, generations=14, task=NOISY_SPHERE, algorithm=None, key=KEY, **options):
    return ex.run(algorithm or Climber(), task, key, generations=generations, out=out, **options)


def kill_at(generation, out, **options):
    def killer(report):
        if report.generation == generation:
            raise Killed

    with pytest.raises(Killed):
        run(out, checkpoints=EVERY_FOUR, callbacks=[killer], **options)


def generations_run(out, **options):
    seen = []
    result = run(out, callbacks=[lambda report: seen.append(report.generation)], **options)
    return result, seen


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(("killed_at", "goes_on_at"), [(2, 1), (7, 5), (13, 13)])
def test_the_same_call_goes_on_from_the_last_checkpoint(killed_at, goes_on_at, tmp_path):
    kill_at(killed_at, tmp_path / "killed")
    resumed, seen = generations_run(tmp_path / "killed")
    assert seen == list(range(goes_on_at, 15))
    assert_trees_equal(resumed, run(tmp_path / "calm"))
    for name in ("history.csv", "best.json"):
        assert (tmp_path / "killed" / name).read_text() == (tmp_path / "calm" / name).read_text()


def test_a_finished_run_is_only_read_until_its_budget_is_raised(tmp_path):
    first = run(tmp_path)
    again, seen = generations_run(tmp_path)
    assert_trees_equal(again, first)
    assert not seen
    assert_trees_equal(run(tmp_path, generations=23), run(generations=23))


@pytest.mark.parametrize(
    "ending", [{"target": -0.5}, {"callbacks": [lambda report: report.generation == 3]}]
)
def test_a_run_that_ended_early_stays_ended(ending, tmp_path):
    first = run(tmp_path, task=SPHERE, **ending)
    assert first.generations < 14
    assert_trees_equal(run(tmp_path, task=SPHERE, **ending), first)


def test_a_fast_run_logs_every_generation_once(tmp_path):
    result = run(tmp_path, generations=3000, task=SPHERE, checkpoints=ex.Checkpoints(every=1100))
    table = np.genfromtxt(tmp_path / "history.csv", np.float32, delimiter=",", names=True)
    assert_trees_equal(
        (table["generation"], table["norm"]), (np.arange(1, 3001), result.history["norm"])
    )


def test_seconds_count_over_all_calls(tmp_path):
    first = run(tmp_path, generations=None, seconds=0.3)
    assert run(tmp_path, generations=None, seconds=0.3).generations == first.generations


def test_a_run_from_a_given_state_resumes_with_or_without_it(tmp_path):
    start = run(generations=3)
    kill_at(2, tmp_path, state=start)
    assert_trees_equal(run(tmp_path), run(state=start))
    assert run(tmp_path, state=start).state.generation == 17
    with pytest.raises(ex.ConfigurationError, match="state= is not what the run began with"):
        run(tmp_path, state=run(generations=4))


def shifted(by):
    return ex.tasks.minimize(lambda x: ((x - by) ** 2).sum(), shape=5)


SHIFTED = shifted(1.0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"algorithm": Climber(sigma=0.5)}, "algorithm.sigma was 0.3, and is 0.5"),
        ({"algorithm": ex.SNES()}, "algorithm was tests.support.toys:Climber, and is es.SNES"),
        ({"key": jax.random.key(4)}, "seed was 0, and is 4"),
        ({"task": SHIFTED.replace(sign=1)}, "task.sign was -1, and is 1"),
        ({"task": shifted(2.0)}, "the code of task.f, or a value that it uses, has changed"),
    ],
)
def test_other_settings_are_refused_with_the_difference(change, message, tmp_path):
    run(tmp_path, task=SHIFTED, generations=2)
    before = contents(tmp_path)
    with pytest.raises(ex.ConfigurationError, match=message):
        run(tmp_path, **{"task": SHIFTED} | change)
    assert contents(tmp_path) == before


def test_changed_data_are_refused_and_equal_code_is_not(tmp_path):
    def task(last):
        data = np.append(np.zeros(99), last)
        return ex.tasks.minimize(
            jax.tree_util.Partial(lambda data, x: x @ data[-5:], data), shape=5
        )

    run(tmp_path, task=task(1), generations=2)
    assert run(tmp_path, task=task(1), generations=2).generations == 2
    with pytest.raises(ex.ConfigurationError, match=r"task.f.arguments\[0\] was"):
        run(tmp_path, task=task(2))


def cut(path):
    path.write_bytes(path.read_bytes()[:-9])


def flip(path):
    path.write_bytes(bytes(byte ^ (i % 97 == 50) for i, byte in enumerate(path.read_bytes())))


@pytest.mark.parametrize("damage", [cut, flip, os.remove])
def test_a_damaged_checkpoint_costs_only_the_work_since_the_one_before(damage, tmp_path, caplog):
    kill_at(10, tmp_path)
    for path in tmp_path.glob("checkpoints/8/**/d/*"):
        damage(path)
    assert ex.load(tmp_path).generations == 4
    with pytest.raises(ex.ConfigurationError, match="is damaged"):
        ex.load(tmp_path, generation=8)
    resumed, seen = generations_run(tmp_path, checkpoints=EVERY_FOUR)
    assert seen[0] == 5 and "the work after generation 4 is lost" in caplog.text
    assert_trees_equal(resumed, run())
    assert ex.load(tmp_path, generation=8).generations == 8


def test_a_full_disk_loses_nothing_that_was_saved_and_does_not_end_the_run(
    tmp_path, monkeypatch, caplog
):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    def fill(report):
        if report.generation == 5:
            for module, name in ((bundle, "write"), (files, "write"), (outputs, "append_history")):
                monkeypatch.setattr(module, name, full)

    assert_trees_equal(run(tmp_path, checkpoints=EVERY_FOUR, callbacks=[fill]), run())
    assert "No space left" in caplog.text and "the work after generation 4" in caplog.text
    assert "result" not in json.loads((tmp_path / "run.json").read_text())
    monkeypatch.undo()
    assert generations_run(tmp_path)[1][0] == 5
    assert len((tmp_path / "history.csv").read_text().splitlines()) == 15


def test_a_run_has_no_result_while_its_best_is_not_written(tmp_path):
    run(tmp_path, generations=2)
    (tmp_path / "best.json.partial").mkdir()
    run(tmp_path, generations=3)
    assert "result" not in json.loads((tmp_path / "run.json").read_text())


@pytest.mark.parametrize("name", ["hidden=[16, 16]", "é #1 ?*%20 {a}"])
def test_any_name_serves(name, tmp_path):
    kill_at(6, tmp_path / name)
    assert generations_run(tmp_path / name)[1][0] == 5
    assert ex.load(tmp_path / name).generations == 14


def test_a_run_from_another_python_resumes_more_than_once(tmp_path):
    run(tmp_path, generations=2)
    record = json.loads((tmp_path / "run.json").read_text())
    record["versions"]["python"], record["algorithm"]["checksum"] = "3.0.0", "of other bytecode"
    (tmp_path / "run.json").write_text(json.dumps(record))
    assert [run(tmp_path, generations=total).generations for total in (3, 4)] == [3, 4]


def test_a_lease_that_cannot_be_read_does_not_end_the_run(tmp_path, monkeypatch, caplog):
    def unreachable():
        raise OSError("the bucket does not answer")

    monkeypatch.setattr(lock, "claimed", lambda folder: contextlib.nullcontext(unreachable))
    assert_trees_equal(run(tmp_path, checkpoints=EVERY_FOUR), run())
    assert "does not answer" in caplog.text and not ex.kept_generations(tmp_path)


def test_two_runs_cannot_write_one_directory(tmp_path):
    def rival(report):
        with pytest.raises(ex.ConfigurationError, match="another run is writing"):
            run(tmp_path)

    assert run(tmp_path, generations=1, callbacks=[rival]).generations == 1


def test_a_lease_excludes_a_rival_and_lapses_with_its_holder(tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "_BEAT_SECONDS", 0.1)
    folder = files.place(tmp_path)
    (folder / lock.NAME).write_text("a dead run 7")
    with lock._leased(folder) as check:
        check()
        with pytest.raises(ex.ConfigurationError, match="another run"), lock._leased(folder):
            pass
    assert not list(tmp_path.iterdir())


def test_only_the_newest_checkpoints_are_kept(tmp_path):
    run(tmp_path / "few", checkpoints=ex.Checkpoints(every=4, keep=2))
    run(tmp_path / "all", checkpoints=ex.Checkpoints(every=4, keep=None))
    assert {path.name for path in tmp_path.glob("few/checkpoints/*")} == {"12", "14"}
    assert ex.kept_generations(tmp_path / "all") == [4, 8, 12, 14]


@pytest.mark.skipif(os.name == "nt", reason="sends a POSIX signal")
def test_sigterm_saves_and_ends_the_program(tmp_path, caplog):
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("only the main thread gets signals")
    caplog.set_level(logging.INFO, "evojax_elm")

    def preempt(report):
        if report.generation == 6:
            signal.raise_signal(signal.SIGTERM)

    with pytest.raises(SystemExit) as ending:
        run(tmp_path, callbacks=[preempt])
    assert ending.value.code == 143 and ex.load(tmp_path).stop == "unfinished"
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    assert_trees_equal(run(tmp_path), run())
    assert "after generation 6" in caplog.text


def test_a_host_task_resumes(tmp_path):
    task = ex.tasks.minimize(np.linalg.norm, shape=5, host=ex.Pool(workers=0))
    kill_at(6, tmp_path, task=task)
    assert_trees_equal(run(tmp_path, task=task), run(task=task))


SCRIPT = """
import sys, flax.linen as nn, jax, numpy as np, optax
import evojax_elm as ex

TARGET = np.linspace(0, {goal}, 2)

class Net(nn.Module):
    @nn.compact
    def __call__(self, x):
        return nn.Dense(2)(nn.tanh(nn.Dense(3)(x)))

def miss(network):
    return ((network(np.ones(2)) - TARGET) ** 2).sum() if "a" in {{"a", "b"}} else 0

algorithm = ex.OpenES(population_size=4, encoding=ex.Flax(module=Net()), optimizer=optax.adam(0.1))
task = ex.tasks.minimize(lambda network: miss(network), inputs=2, outputs=2)
print(ex.run(algorithm, task, jax.random.key(0), generations={generations}, out=sys.argv[1]))
"""


@pytest.mark.slow
def test_a_script_s_own_code_is_known_again_in_another_process(tmp_path):
    def script(goal, generations):
        (tmp_path / "job.py").write_text(SCRIPT.format(goal=goal, generations=generations))
        command = [sys.executable, tmp_path / "job.py", tmp_path / "run"]
        return subprocess.run(command, capture_output=True, text=True)

    assert "generations=2" in script(1, 2).stdout
    assert "generations=4" in script(1, 4).stdout
    assert "the code of task.f" in script(2, 6).stderr
