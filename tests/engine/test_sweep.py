import csv

import jax
import numpy as np
import pytest
from scipy import stats

import evojax_elm as ex
from evojax_elm.core.trees import take
from evojax_elm.engine.summary import median_interval
from tests.support.toys import NOISY_SPHERE, SPHERE, Climber, assert_trees_close

VARY = {"algorithm.sigma": [0.1, 0.5]}


@pytest.mark.parametrize("batch_size", [None, 20], ids=["side by side", "one at a time"])
@pytest.mark.slow_except("side by side")
def test_each_run_is_the_one_that_evolve_gives(batch_size, key):
    options = {"generations": 12, "batch_size": batch_size}
    found = ex.sweep(Climber(), NOISY_SPHERE, key, seeds=3, vary=VARY, **options)
    for setting, seed in np.ndindex(2, 3):
        algorithm = Climber(sigma=VARY["algorithm.sigma"][setting])
        alone = ex.evolve(algorithm, NOISY_SPHERE, jax.random.fold_in(key, seed), generations=12)
        own = jax.tree.map(lambda leaf, at=(setting, seed): leaf[at], (found.best, found.history))
        assert_trees_close(own, (alone.best, alone.history), 1e-4)


def test_a_sweep_compiles_once_and_its_files_hold_its_figures(key, compilations, tmp_path):
    options = {"generations": 10, "seeds": 64, "target": -0.3}
    with compilations() as compiled:
        ex.sweep(Climber(), SPHERE, key, vary={"algorithm.sigma": [1, 2]}, **options)
        found = ex.sweep(Climber(), SPHERE, key, vary=VARY, **options)
    assert [name for name in compiled if "sweep" in name] == ["jit(sweep)"]

    found.save(tmp_path)
    table, runs = (
        list(csv.DictReader((tmp_path / name).read_text().splitlines()))
        for name in ("sweep.csv", "runs.csv")
    )
    assert len(runs) == 128 and len(table) == 4
    for row in table:
        values = [
            float(run[row["measure"]])
            for run in runs
            if run["algorithm.sigma"] == row["algorithm.sigma"]
        ]
        np.testing.assert_allclose(float(row["median"]), np.median(values), 1e-6)
    first = [
        next((g + 1 for g, s in enumerate(scores) if s >= -0.3), np.inf)
        for scores in found.history["score"][0]
    ]
    assert [float(run["generations_to_target"]) for run in runs[:64]] == first
    lines = ex.plot.sweep(found).axes[0].lines
    assert [line.get_label() for line in lines] == ["sigma 0.1", "sigma 0.5"]
    assert_trees_close(lines[1].get_ydata(), np.median(found.history["score"][1], 0))


@pytest.mark.parametrize("count", [6, 7, 16, 65])
def test_the_interval_is_scipy_s_and_covers_as_often_as_it_says(count):
    values = np.random.default_rng(count).lognormal(size=(4000, count))
    _, low, high, confidence = median_interval(values.T)
    assert (low[0], high[0]) == tuple(stats.quantile_test(values[0]).confidence_interval(0.95))
    assert abs(np.mean((low < 1) & (high > 1)) - confidence) < 0.012


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ({"algorithm.population_size": [4, 8]}, "a sweep for each value"),
        ({"algorithm.sigmaa": [1]}, "did you mean 'sigma'"),
        ({"sigma": [1]}, "start it with algorithm."),
        ({"algorithm.sigma": []}, "no values"),
        ({"algorithm.sigma": 0.1}, "a list"),
        ({"algorithm.sigma": [1, -1]}, "sigma is -1"),
    ],
)
def test_mistakes_are_named(vary, message, key):
    with pytest.raises(ex.ConfigurationError, match=message):
        ex.sweep(ex.SNES(), SPHERE, key, generations=1, vary=vary)


def test_a_comparison_gives_each_algorithm_equal_evaluations(key):
    algorithms = {"few": Climber(population_size=10), "many": Climber(population_size=25)}
    found = ex.compare(algorithms, SPHERE, key, evaluations=110, seeds=3, target=-1.5)
    runs, lines = found.runs(), ex.plot.sweep(found).axes[0].lines
    assert [(x.get_label(), x.get_xdata()[-1]) for x in lines] == [("few", 110), ("many", 100)]
    assert runs["algorithm"] == 3 * ["few"] + 3 * ["many"]

    alone = ex.run(algorithms["many"], SPHERE, jax.random.fold_in(key, 2), evaluations=110)
    np.testing.assert_allclose(runs["best_fitness"][-1], alone.best.fitness, 1e-5)
    reached = np.flatnonzero(alone.history["score"] >= -1.5)
    assert runs["evaluations_to_target"][-1] == 25 * (reached[0] + 1)
    assert found.table()["median"][1] == np.median(runs["best_fitness"][3:])


@pytest.mark.parametrize(
    ("algorithms", "message"),
    [
        (Climber(), "a list of algorithms"),
        ([Climber(), Climber(sigma=1)], "name them"),
        ([Climber(), ex.NEAT()], "NEAT evolves a network"),
        ([Climber(), ex.OpenES()], "one generation needs 128"),
    ],
)
def test_a_comparison_is_checked_before_anything_runs(algorithms, message, key, compilations):
    with compilations() as compiled, pytest.raises(ex.ConfigurationError, match=message):
        ex.compare(algorithms, SPHERE, key, evaluations=100)
    assert "jit(sweep)" not in compiled


@pytest.mark.slow
def test_each_run_of_a_host_task_is_the_one_that_run_gives(key):
    def closeness(network):
        return -np.abs(np.asarray(network(np.ones(2))) - 3).sum()

    task = ex.tasks.maximize(closeness, inputs=2, outputs=1, host=ex.Pool(workers=0))
    growing = ex.graph.GraphVariation(mutation=ex.graph.GraphMutation(add_node=1.0))
    graph = ex.Graph(capacity=ex.graph.Capacity(hidden=1), variation=growing)
    neat = ex.NEAT(population_size=6, encoding=graph)
    vary = {"algorithm.encoding.variation.mutation.add_node": [0.0, 1.0]}
    found = ex.sweep(neat, task, key, generations=6, seeds=2, vary=vary)
    alone = ex.run(neat, task, jax.random.fold_in(key, 1), generations=6)
    assert alone.best.genome.hidden_capacity > 1
    np.testing.assert_array_equal(found.history["score"][1, 1], alone.history["score"])
    for at in np.ndindex(2, 2):
        best = take(found.best, at)
        assert closeness(best.phenotype) == pytest.approx(best.fitness, abs=1e-5)


def test_a_function_in_plain_python_is_compared_as_one_in_jax_is(key):
    options = {"evaluations": 60, "seeds": 2}
    tasks = (
        ex.tasks.minimize(lambda x: abs(x).sum(), shape=3, host=host)
        for host in (False, ex.Pool(workers=0))
    )
    compiled, plain = (ex.compare([Climber()], task, key, **options).runs() for task in tasks)
    np.testing.assert_allclose(plain["best_fitness"], compiled["best_fitness"], rtol=1e-5)
