import csv

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import evojax_elm as ex
from evojax_elm.core.trees import take
from evojax_elm.variation import breed
from tests.support.toys import SPHERE, assert_trees_close, assert_trees_equal

SMALL = {"cells": ex.Grid(shape=(20, 20)), "population_size": 60}
ALGORITHMS = {
    "own variation": ex.MAPElites(**SMALL),
    "mixed": ex.MAPElites(**SMALL, emitter=ex.Mixed(emitters=[ex.Gaussian(), ex.IsoLine()])),
    "unstructured": ex.MAPElites(cells=ex.Unstructured(capacity=300), population_size=60),
    "CMAME": ex.CMAME(**SMALL, emitters=3),
    "CMAMAE": ex.CMAMAE(**SMALL, emitters=3),
    "CMAMEGA": ex.CMAMEGA(**SMALL, emitters=3),
}
each = pytest.mark.parametrize("algorithm", ALGORITHMS.values(), ids=ALGORITHMS)
ACKLEY = ex.tasks.FunctionOptim()


@each
@pytest.mark.slow_except("own variation")
def test_conforms(algorithm):
    ex.check_algorithm(algorithm)


@each
@pytest.mark.slow_except("own variation", "CMAMAE", "CMAMEGA")
def test_fills_the_archive_with_true_records_and_never_loses_ground(algorithm, key):
    early = ex.run(algorithm, ACKLEY, key, generations=50)
    result = ex.run(algorithm, ACKLEY, key, generations=3000, state=early)
    archive, history = result.state.archive, result.history
    assert archive.coverage > 0.9 and result.best.fitness > -0.05
    assert (archive.fitness >= early.state.archive.fitness).all()
    assert archive.fitness.max() == result.best.fitness
    assert (np.diff(history["coverage"]) >= 0).all() and not history["invalid"].any()
    assert history["qd_score"][-1] == pytest.approx(float(archive.qd_score), rel=1e-5)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(result.state))

    elites = archive.elite(np.flatnonzero(archive.occupied))
    again = jax.vmap(ACKLEY.evaluate, (None, 0))(key, elites.genome)
    assert_trees_close((again.fitness, again.descriptor), (elites.fitness, elites.descriptor))
    assert np.abs(elites.genome).max() <= 4


@each
@pytest.mark.slow_except("own variation", "CMAMAE")
def test_an_empty_archive_breeds_nothing_from_zeros_and_asking_alters_no_elite(algorithm, key):
    spec = ex.VectorSpec(shape=(3,), bounds=(100, 200), descriptor_bounds=([0, 0], [1, 1]))
    state = algorithm.init(key, spec)
    for fitness in (np.nan, np.nan, 1.0, 0.0):
        candidates, asked = algorithm.ask(key, state)
        assert_trees_equal(asked.archive, state.archive)
        assert np.median(candidates) > 110
        evaluation = ex.Evaluation(fitness=np.full(60, fitness), descriptor=candidates[:, :2] / 200)
        state, _ = algorithm.tell(key, asked, candidates, evaluation)
    np.testing.assert_array_equal(state.archive.table()["fitness"][0], 1)


@pytest.mark.parametrize(
    ("algorithm", "qd_score", "coverage"),
    [
        (ex.MAPElites(cells=ex.Grid(), population_size=540, emitter=ex.IsoLine()), 491_014, 0.6044),
        (ex.CMAMAE(), 633_369, 0.8102),
        (ex.CMAMEGA(), 753_835, 1.0),
    ],
    ids=["iso-line", "CMAMAE", "CMAMEGA"],
)
@pytest.mark.slow
def test_reaches_pyribs_figures_on_the_sphere(algorithm, qd_score, coverage, key):
    generations = 2000 if isinstance(algorithm, ex.CMAMEGA) else 10_000
    archive = ex.run(
        algorithm, ex.tasks.ProjectedSphere(), key, generations=generations
    ).state.archive
    assert archive.qd_score >= 0.98 * qd_score and archive.coverage >= 0.98 * coverage


def test_cma_mae_thresholds_follow_the_batch_rule(key):
    mae = ex.CMAMAE(cells=ex.Grid(shape=(3,)), population_size=10, archive_rate=0.2, floor=1.0)
    state = mae.init(key, ex.VectorSpec(shape=(2,), descriptor_bounds=(0, 3)))
    thresholds, rng = np.ones(3), np.random.default_rng(0)
    for _ in range(6):
        fitness, cell = rng.uniform(0, 5, 10), rng.integers(3, size=10)
        candidates, state = mae.ask(key, state)
        state, _ = mae.tell(key, state, candidates, ex.Evaluation(fitness=fitness, descriptor=cell))
        for one in range(3):
            above = fitness[(cell == one) & (fitness > thresholds[one])]
            for _ in above:
                thresholds[one] += 0.2 * (above.mean() - thresholds[one])
        assert_trees_close(state.own.floor + state.own.heights, thresholds)


@pytest.mark.slow
def test_cma_mae_explores_a_function_that_is_all_below_zero(key):
    task = ex.tasks.minimize(
        lambda x: (50 + jnp.sum(x**2), x[:2]), shape=10, descriptor_bounds=([-9, -9], [9, 9])
    )
    default, too_high = (
        ex.run(ALGORITHMS["CMAMAE"].replace(floor=floor), task, key, generations=1500).state.archive
        for floor in (None, 0.0)
    )
    assert default.coverage > 1.5 * too_high.coverage


def test_cma_mega_branches_along_the_true_gradients(key):
    mega, task = ALGORITHMS["CMAMEGA"], ex.tasks.ProjectedSphere(dims=6)
    state = mega.consult(key, mega.init(key, task.spec), task.evaluate)
    root, uphill = state.own.points[0], 2.048 - state.own.points[0]
    halves = np.kron(np.eye(2), np.ones(3)) / 3**0.5
    gradients = np.vstack([uphill / np.linalg.norm(uphill), halves])
    assert_trees_close(state.own.gradients[0], gradients)
    steps = np.asarray(mega.ask(key, state)[0][:20] - root)
    assert_trees_close(steps @ np.linalg.pinv(gradients) @ gradients, steps, 1e-3)
    np.testing.assert_array_equal(steps[-1], 0)


def test_variations_have_the_stated_spread_and_shares(key):
    parents = {"x": jnp.broadcast_to(jnp.array([[1.0, 1.0], [1.0, 11.0]]), (8000, 2, 2))}
    mixed = ex.Mixed(
        emitters=[
            ex.Gaussian(sigma=2),
            ex.IsoLine(iso_sigma=0.3, line_sigma=0.1),
            lambda *_: {"x": jnp.zeros(2)},
        ],
        shares=[2, 1, 1],
    )
    children = np.asarray(
        breed(
            mixed,
            jax.random.split(key, 8000),
            jnp.arange(8000),
            lambda i: (take(parents, i), jnp.zeros((len(i), 2))),
        )["x"]
    )
    assert_trees_close(children[:6000].mean(0), np.ones(2), 0.05)
    np.testing.assert_allclose(children[:4000].std(0), [2, 2], rtol=0.05)
    np.testing.assert_allclose(children[4000:6000].std(0), [0.3, np.hypot(0.3, 1)], rtol=0.05)
    np.testing.assert_array_equal(children[6000:], 0)


@pytest.mark.slow
def test_an_archive_of_graphs_grows_and_gets_through_the_maze(key):
    task, tight = ex.tasks.Maze(), ex.Graph(capacity=ex.graph.Capacity(hidden=1))
    result = ex.run(ex.MAPElites(encoding=tight), task, key, generations=1000, target=task.target)
    assert result.stop == "target" and not result.history["overflows"].any()
    assert result.state.archive.genomes.hidden_capacity > 1
    elite = result.state.archive.nearest(task.goal)
    assert_trees_close(
        task.evaluate(key, ex.graph.develop(elite.genome)).descriptor, elite.descriptor, 0.02
    )


def test_sweeps_and_the_saved_elites(key, tmp_path):
    algorithm = ALGORITHMS["own variation"]
    result = ex.run(algorithm, ACKLEY, key, generations=5, out=tmp_path)
    sweep = jax.vmap(lambda key: ex.evolve(algorithm, ACKLEY, key, generations=5))
    scores = sweep(jnp.stack([key, jax.random.key(1)])).state.archive.qd_score
    assert scores[0] == pytest.approx(float(result.state.archive.qd_score)) != scores[1]

    rows = list(csv.DictReader((tmp_path / "elites.csv").read_text().splitlines()))
    elites = result.state.archive.elite([int(row["cell"]) for row in rows])
    assert len(rows) == result.state.archive.size
    np.testing.assert_array_equal(np.float32([row["fitness"] for row in rows]), elites.fitness)
    np.testing.assert_array_equal(np.load(tmp_path / "elites.npz")["genome"], elites.genome)


@pytest.mark.parametrize(
    ("make", "task", "message"),
    [
        (ex.MAPElites, SPHERE, "sphere has none; give it descriptor_bounds="),
        (
            lambda: ex.MAPElites(cells=ex.Grid(shape=(5,))),
            ACKLEY,
            "1 axes, but the descriptor has 2",
        ),
        (lambda: ex.MAPElites(cells=ex.Grid(shape=(10**6,) * 2)), ACKLEY, "GB; use fewer cells"),
        (lambda: ex.MAPElites(emitter=ex.Gaussian()), ex.tasks.MatchString(), "leave emitter= out"),
        (lambda: ex.CMAMAE(emitters=7), ACKLEY, "make it a multiple"),
        (ex.CMAMAE, ex.tasks.Sodarace(), "use MAPElites"),
        (ex.CMAES, ex.tasks.ImageOptim(), "try MAPElites"),
        (ex.CMAMEGA, ex.tasks.Maze(), "cannot differentiate the task"),
    ],
)
def test_a_wrong_pairing_is_refused_with_the_remedy(make, task, message, key):
    with pytest.raises(ex.ConfigurationError, match=message):
        ex.run(make(), task, key, generations=1)
