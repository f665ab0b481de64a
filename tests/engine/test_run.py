import csv
import json
import os
import signal
import threading
import time

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import evojax_elm as ex
from evojax_elm.engine.chunk import LONGEST_CHUNK
from tests.support.toys import NOISY_SPHERE, SPHERE, Climber, assert_trees_close, assert_trees_equal

BOTH_TASKS = pytest.mark.parametrize("task", [SPHERE, NOISY_SPHERE], ids=["exact", "noisy"])


def raised_sphere(height, x):
    return height + jnp.sum(x**2)


def test_stops_at_the_generation_that_reaches_the_target(key):
    whole = ex.run(Climber(sigma=0.02), SPHERE, key, generations=200)
    target = float(whole.history["score"][37])
    assert whole.history["score"][36] < target
    result = ex.run(Climber(sigma=0.02), SPHERE, key, generations=200, target=target)
    assert (result.stop, result.generations, result.evaluations) == ("target", 38, 38 * 20)
    assert len(result.history["score"]) == 38
    assert result.best.fitness == target

    again = ex.run(Climber(sigma=0.02), SPHERE, key, target=target, state=result)
    assert (again.stop, again.generations, again.best.fitness) == ("target", 0, target)


def test_budgets(key):
    result = ex.run(Climber(), SPHERE, key, generations=100, evaluations=130)
    assert (result.stop, result.evaluations) == ("evaluations", 120)
    result = ex.run(Climber(), SPHERE, key, generations=3 * LONGEST_CHUNK + 1)
    assert (result.stop, len(result.history["norm"])) == ("generations", 3 * LONGEST_CHUNK + 1)
    result = ex.run(Climber(), SPHERE, key, seconds=1e-9)
    assert (result.stop, result.generations) == ("seconds", 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [({}, "never end"), ({"evaluations": 5}, "needs 20"), ({"target": np.nan}, "finite")],
)
def test_bad_budgets(key, options, message):
    with pytest.raises(ex.ConfigurationError, match=message):
        ex.run(Climber(), SPHERE, key, **options)


def test_run_under_jit_points_to_evolve(key):
    with pytest.raises(ex.ConfigurationError, match="use evolve"):
        jax.jit(lambda key: ex.run(Climber(), SPHERE, key, generations=1))(key)


@BOTH_TASKS
def test_carrying_on_equals_never_pausing_and_leaves_the_old_result_usable(key, task):
    whole = ex.run(Climber(), task, key, generations=25)
    first = ex.run(Climber(), task, key, generations=7)
    for _ in range(2):
        rest = ex.run(Climber(), task, key, generations=18, state=first.state)
        assert_trees_equal((rest.state, rest.best), (whole.state, whole.best))
        joined = jax.tree.map(np.append, first.history, rest.history)
        assert_trees_equal(joined, whole.history)


@pytest.mark.parametrize("change", ["function", "numbers"])
def test_a_score_from_another_task_does_not_count(key, change):
    def lowered(drop):
        f = jax.tree_util.Partial(raised_sphere, drop)
        return ex.tasks.minimize(f if change == "numbers" else lambda x: f(x), shape=5)

    first = ex.run(Climber(), lowered(0.0), key, generations=20)
    second = ex.run(Climber(), lowered(100.0), key, generations=3, target=-50, state=first)
    assert second.stop == "generations" and second.best.fitness <= -100
    assert ex.step(Climber(), lowered(100.0), key, first.state)[1]["score"] <= -100


def test_a_state_from_ask_and_tell_carries_on_and_is_not_consumed(key):
    state = {"mean": jnp.full(5, 100.0)}
    result = ex.run(Climber(), SPHERE, key, generations=2, state=state)
    assert result.state.algorithm_state["mean"].min() > 90
    np.testing.assert_array_equal(state["mean"], 100)


@BOTH_TASKS
def test_batches_callbacks_and_the_bar_do_not_change_the_result(key, task, capsys):
    usual = ex.run(Climber(), task, key, generations=25)
    assert_trees_close(ex.run(Climber(), task, key, generations=25, batch_size=3), usual)
    assert capsys.readouterr().err == ""
    watched = ex.run(Climber(), task, key, generations=25, callbacks=[print], progress=True)
    assert_trees_equal(watched, usual)
    assert "generation 25" in capsys.readouterr().err


def test_batch_size_bounds_the_memory_of_evaluation(key):
    task = ex.tasks.maximize(
        lambda x: jnp.sort(jnp.outer(x, jnp.arange(2000.0)).ravel())[7], shape=5
    )

    def memory(population_size):
        algorithm = Climber(population_size=population_size)
        program = jax.jit(lambda state: ex.step(algorithm, task, key, state, batch_size=16))
        compiled = program.lower(ex.init(algorithm, task, key)).compile()
        return compiled.memory_analysis().temp_size_in_bytes

    assert memory(1024) < 1.2 * memory(64)


def test_a_second_call_compiles_nothing(key, compilations):
    task = NOISY_SPHERE.replace(scoring=ex.Scoring(repeats=3))
    with compilations() as compiled:
        first = ex.run(Climber(sigma=0.5), task, key, generations=3)
        ex.run(Climber(), task, key, generations=1, state=first)
    assert compiled.count("jit(chunk)") == compiled.count("jit(tested_best)") == 1
    other_key, sigma = jax.random.key(1), jnp.float32(0.2)
    with compilations() as compiled:
        ex.run(Climber(sigma=1), task, other_key, generations=70, target=5.0)
        ex.run(Climber(sigma=sigma), task, other_key, evaluations=100, state=first)
    assert compiled == []


def test_callbacks_see_every_generation_may_keep_the_state_and_may_stop(key):
    reports = []
    callbacks = [reports.append, lambda report: 17, lambda report: report.state.generation == 4]
    result = ex.run(Climber(), SPHERE, key, generations=10, callbacks=callbacks)
    assert (result.stop, result.generations) == ("callback", 4)
    assert [report.generation for report in reports] == [1, 2, 3, 4]
    assert [int(report.state.generation) for report in reports] == [1, 2, 3, 4]
    assert [report.metrics["score"] for report in reports] == result.history["score"].tolist()


def test_ctrl_c_returns_the_result_so_far(key):
    def press_when_running():
        while signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=press_when_running, daemon=True).start()
    result = ex.run(Climber(), SPHERE, key, seconds=60)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert result.stop == "interrupt"
    undisturbed = ex.run(Climber(), SPHERE, key, generations=result.generations)
    assert_trees_equal((result.state, result.history), (undisturbed.state, undisturbed.history))


def test_an_interrupt_inside_a_callback_returns_too(key):
    def interrupt(report):
        raise KeyboardInterrupt

    assert ex.run(Climber(), SPHERE, key, generations=9, callbacks=[interrupt]).stop == "interrupt"


def test_out_holds_the_history_in_order_and_the_best_genome(key, tmp_path):
    result = ex.run(Climber(), SPHERE, key, generations=12, out=tmp_path / "a" / "b")
    rows = list(csv.DictReader((tmp_path / "a/b/history.csv").read_text().splitlines()))
    assert [row["generation"] for row in rows] == [str(number) for number in range(1, 13)]
    for name, column in result.history.items():
        np.testing.assert_array_equal(np.float32([row[name] for row in rows]), column)
    best = json.loads((tmp_path / "a/b/best.json").read_text())
    np.testing.assert_array_equal(np.float32(best["genome"]), result.best.genome)
    record = json.loads((tmp_path / "a/b/run.json").read_text())
    assert record["algorithm"]["fields"] == {"population_size": 20, "sigma": 0.3}
    assert (record["format_version"], record["seed"], record["devices"]["count"]) == (2, 0, 1)
    assert record["result"]["evaluations"] == 240


@pytest.mark.parametrize("name", ["", "notes.txt", "notes.txt/inside"])
def test_out_never_overwrites(key, tmp_path, name):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(ex.ConfigurationError, match="choose"):
        ex.run(Climber(), SPHERE, key, generations=1, out=tmp_path / name)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"notes.txt": "mine"}


def test_a_run_that_never_started_leaves_its_directory_free(key, tmp_path):
    with pytest.raises(ex.ConfigurationError):
        ex.run(Climber(), ex.tasks.maximize(lambda x: x, shape=2), key, generations=1, out=tmp_path)
    assert not list(tmp_path.iterdir())
    assert ex.run(Climber(), SPHERE, key, generations=1, out=tmp_path).generations == 1


def test_a_callback_that_fails_does_not_cost_the_best_genome(key, tmp_path):
    with pytest.raises(ZeroDivisionError):
        ex.run(Climber(), SPHERE, key, generations=9, out=tmp_path, callbacks=[lambda _: 1 / 0])
    assert len(json.loads((tmp_path / "best.json").read_text())["genome"]) == 5


@pytest.mark.parametrize("noisy", [False, True])
def test_logging_works_when_all_are_invalid(key, tmp_path, noisy):
    task = ex.tasks.maximize(lambda *_: jnp.nan, shape=2, noisy=noisy)
    result = ex.run(Climber(), task, key, generations=3, out=tmp_path, progress=True)
    assert result.best.fitness == -np.inf
    np.testing.assert_array_equal(result.history["invalid"], 20)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(result.state))
    assert json.loads((tmp_path / "best.json").read_text())["genome"] is None
