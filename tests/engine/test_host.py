import os
import signal
import subprocess
import sys
import threading
import time

import gymnasium
import numpy as np
import psutil
import pytest

import evojax_elm as ex
from tests.support.toys import SPHERE, assert_trees_close, assert_trees_equal

SERIAL, TWO = ex.Pool(workers=0), ex.Pool(workers=2)


def workers():
    children = psutil.Process().children()
    return [child for child in children if "popen_loky" in " ".join(child.cmdline())]


def test_the_pool_equals_one_process_and_the_compiled_function(key):
    def sphere(x):
        assert type(x) is np.ndarray
        x **= 2
        return x.sum()

    serial, pooled = (
        ex.run(
            ex.CMAES(), ex.tasks.minimize(sphere, shape=5, host=pool), key, generations=10, **more
        )
        for pool, more in ((SERIAL, {}), (TWO, {"batch_size": 3}))
    )
    assert not workers()
    assert_trees_close(pooled.history, serial.history, 1e-4)
    assert_trees_close(
        pooled.history, ex.run(ex.CMAES(), SPHERE, key, generations=10).history, 1e-4
    )


def test_a_worker_that_raises_hangs_or_dies_costs_one_candidate_and_says_why(key, tmp_path, caplog):
    def fragile(x):
        for mishap in ("raise", "hang", "exit", "segfault", "sys.exit"):
            try:
                (tmp_path / mishap).touch(exist_ok=False)
            except FileExistsError:
                continue
            {
                "raise": lambda: 1 / 0,
                "hang": lambda: time.sleep(1000),
                "exit": lambda: os._exit(7),
                "segfault": lambda: os.kill(os.getpid(), signal.SIGSEGV),
                "sys.exit": lambda: sys.exit(3),
            }[mishap]()
        return np.sum(x**2)

    task = ex.tasks.minimize(fragile, shape=3, host=TWO.replace(timeout=3))
    result = ex.run(ex.SNES(population_size=40), task, key, generations=3)
    assert result.history["invalid"].tolist() == [5, 0, 0]
    for reason in ("ZeroDivisionError", "hung", "exit status 7", "Segmentation", "exit status 3"):
        assert reason in caplog.text
    assert not workers()


@pytest.mark.slow
def test_a_hang_is_noticed_without_a_timeout_being_set(key, tmp_path, monkeypatch, caplog):
    def hangs_once(x):
        if x[0] > 1 and not (tmp_path / "hung").exists():
            (tmp_path / "hung").touch()
            time.sleep(1000)
        return x[0]

    monkeypatch.setattr("evojax_elm.engine.host.pool._SHORTEST_TIMEOUT", 2.0)
    task = ex.tasks.maximize(hangs_once, shape=1, host=ex.Pool(workers=1))
    result = ex.run(ex.CMAES(init_mean=0, sigma=0.1), task, key, generations=30)
    assert result.history["invalid"].sum() == 1 and "set Pool(timeout=)" in caplog.text


@pytest.mark.parametrize("pool", [SERIAL, TWO], ids=["serial", "pool"])
@pytest.mark.slow_except("serial")
def test_a_first_generation_that_fails_whole_stops_the_run_with_the_error(pool, key):
    task = ex.tasks.minimize(lambda x: {}["typo"], shape=2, host=pool)
    with pytest.raises(ex.WorkerError, match=r"(?s)all of the first 6 .*KeyError: 'typo'"):
        ex.run(ex.CMAES(), task, key, generations=5)
    assert not workers()


def test_a_later_generation_that_fails_whole_is_survived_and_reported_once(key, caplog):
    calls = []

    def outage(x):
        calls.append(x)
        return 1 / (not 6 < len(calls) <= 12) * x[0], x

    task = ex.tasks.minimize(outage, shape=2, descriptor_bounds=([0, 0], [1, 1]), host=SERIAL)
    assert ex.run(ex.CMAES(), task, key, generations=3).history["invalid"].tolist() == [0, 6, 0]
    assert len(caplog.records) == 1


def test_what_cannot_run_on_the_host_is_refused_with_the_remedy(key):
    lock = threading.Lock()
    task = ex.tasks.minimize(lambda x: lock.locked(), shape=2, host=True)
    with pytest.raises(ex.ConfigurationError, match=r"cannot be sent .* Pool\(workers=0\)"):
        ex.run(ex.CMAES(), task, key, generations=1)
    with pytest.raises(ex.ConfigurationError, match=r"runs on the host, .* use run"):
        ex.evolve(ex.CMAES(), task, key, generations=1)
    with pytest.raises(ex.ConfigurationError, match="did you mean 'CartPole-v1'"):
        ex.tasks.Gymnasium(name="cartpole-v1")


def test_a_noisy_function_gets_seeds_and_its_best_is_not_luck(key):
    def noisy(seed, x):
        return np.random.default_rng(seed).normal() - np.sum(x**2)

    task = ex.tasks.maximize(noisy, shape=2, noisy=True, host=SERIAL)
    result = ex.run(ex.OpenES(), task, key, generations=12)
    assert result.history["best_fitness"].max() > 2 and -0.6 < result.best.fitness < 0.3


@pytest.mark.slow
def test_neat_grows_and_carries_on_with_a_host_function(key):
    x = np.linspace(-1, 1, 8)[:, None]
    task = ex.tasks.minimize(
        lambda network: np.mean((network(x) - x**2) ** 2), inputs=1, outputs=1, host=SERIAL
    )
    neat = ex.NEAT(population_size=30, encoding=ex.Graph(capacity=ex.graph.Capacity(hidden=0)))
    whole = ex.run(neat, task, key, generations=6)
    half = ex.run(neat, task, key, generations=3)
    assert whole.state.population.hidden_capacity > 0 and len(whole.history["species"]) == 6
    assert_trees_equal(ex.run(neat, task, key, generations=3, state=half).state, whole.state)


@pytest.mark.parametrize("algorithm", [ex.NEAT(), ex.LowRankES()], ids=["NEAT", "LowRankES"])
@pytest.mark.slow
def test_gymnasiums_cartpole_is_learnt_on_the_pool(algorithm, key):
    task = ex.tasks.Gymnasium(name="CartPole-v1", max_steps=100, normalize=True, pool=TWO)
    result = ex.run(algorithm, task, key, generations=40, target=100)
    assert result.stop == "target"
    assert result.state.task_state.count == result.history["steps"].sum()


@pytest.mark.parametrize("name", ["Pendulum-v1", "FrozenLake-v1"])
def test_a_gymnasium_fitness_is_the_return_of_a_plain_loop(name, key):
    task = ex.tasks.Gymnasium(make=lambda: gymnasium.make(name), episodes=2)
    network = ex.MLP().develop(ex.MLP().sample(key, task.spec), task.spec)
    environment, total, steps = gymnasium.make(name), 0.0, 0
    for seed in np.random.SeedSequence(5).generate_state(2):
        seen, over = environment.reset(seed=int(seed))[0], False
        while not over:
            outputs = np.asarray(network(np.eye(16)[seen] if np.ndim(seen) == 0 else seen))
            seen, reward, *ends, _ = environment.step(
                2 * outputs if name == "Pendulum-v1" else outputs.argmax()
            )
            total, steps, over = total + reward, steps + 1, any(ends)
    assert task.work(5, network) == pytest.approx({"fitness": total / 2, "steps": steps}, rel=1e-3)


SCRIPT = """
import os, sys, time
import jax
import evojax_elm as ex

class Own(ex.HostTask):
    optimum: float = 0.0
    spec = ex.VectorSpec(shape=(1,))

    def work(self, seed, x):
        if len(sys.argv) > 1:
            print(os.getpid(), flush=True)
            time.sleep(1000)
        return {"fitness": -abs(x[0] - self.optimum)}

task = Own(optimum=2.0, pool=ex.Pool(workers=1))
print(ex.run(ex.CMAES(), task, jax.random.key(0), generations=60).best.genome[0])
"""


@pytest.mark.slow
def test_a_script_needs_no_main_guard_and_its_workers_die_with_it(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, tmp_path / "script.py"]
    assert float(subprocess.check_output(command)) == pytest.approx(2, abs=0.01)
    with subprocess.Popen([*command, "hang"], stdout=subprocess.PIPE) as script:
        worker = psutil.Process(int(script.stdout.readline()))
        script.kill()
        script.stdout.read()  # Ends only when the worker has gone too.
    assert not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE
