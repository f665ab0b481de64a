import csv

import jax
import numpy as np
import pytest
from scipy import stats

import evojax_elm as ex
from evojax_elm.engine.summary import median_interval
from tests.support.toys import NOISY_SPHERE, SPHERE, Climber, assert_trees_close

VARY = {"algorithm.sigma": [0.1, 0.5]}


@pytest.mark.parametrize("batch_size", [None, 20], ids=["side by side", "one at a time"])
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
    _, low, high, confidence = median_interval(values)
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
