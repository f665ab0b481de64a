"""Strategies as users meet them."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import evojax_elm as ex
from tests.support.toys import SPHERE, assert_trees_close, assert_trees_equal, sphere


def ellipsoid(rotation, x):
    return jnp.sum(1e6 ** jnp.linspace(0, 1, len(x)) * (rotation @ x) ** 2)


def median_evaluations(strategy, task, seeds=5):
    results = [
        ex.run(strategy, task, jax.random.key(seed), evaluations=300_000, target=-1e-8)
        for seed in range(seeds)
    ]
    return np.median([result.evaluations for result in results])


def test_cma_es_is_as_frugal_as_pycma_on_a_rotated_ellipsoid():
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(10, 10)))[0]
    task = ex.tasks.minimize(jax.tree_util.Partial(ellipsoid, rotation), shape=10)
    assert median_evaluations(ex.CMAES(init_mean=3, sigma=1), task) <= 1.2 * 4230


def test_sep_cma_es_is_as_frugal_as_pycma_on_a_long_ellipsoid():
    task = ex.tasks.minimize(jax.tree_util.Partial(ellipsoid, np.eye(100)), shape=100)
    assert median_evaluations(ex.SepCMAES(init_mean=3, sigma=1), task) <= 1.2 * 27_800


@pytest.mark.slow
def test_lm_ma_es_learns_a_long_direction_that_no_axis_has():
    def cigar(x):
        return jnp.mean(x) ** 2 + 1e6 * jnp.var(x)

    # The paper's pseudocode, in NumPy, takes about 212,000.
    task = ex.tasks.minimize(cigar, shape=64)
    assert median_evaluations(ex.LMMAES(init_mean=3), task, seeds=3) < 1.2 * 212_000


@pytest.mark.parametrize("restarts", [ex.IPOP(), ex.BIPOP()], ids=["IPOP", "BIPOP"])
@pytest.mark.slow
def test_restarts_solve_rastrigin_where_one_search_does_not(restarts, key):
    task = ex.tasks.BBOB(function=15, dims=5)
    options = {"evaluations": 400_000, "target": task.target}
    result = ex.run(ex.CMAES(restarts=restarts), task, key, **options)
    assert result.stop == "target" and result.history["restarts"][-1] >= 2
    assert ex.run(ex.CMAES(), task, key, **options).best.fitness < -0.5


@pytest.mark.parametrize("kind", [ex.CMAES, ex.SepCMAES, ex.LMMAES])
@pytest.mark.slow_except("CMAES")
def test_ipop_doubles_the_population_up_to_its_limit(kind, key):
    strategy = kind(population_size=6, restarts=ex.IPOP(max_population=30))
    task, sizes = ex.tasks.minimize(lambda x: 0 * x[0], shape=3), {}

    def note(report):
        sizes[report.metrics["restarts"]] = int(report.state.search.rates.size)

    ex.run(strategy, task, key, generations=60, callbacks=[note])
    assert [sizes[restart] for restart in range(5)] == [6, 12, 24, 30, 30]


def test_generations_gathered_for_one_update_count_as_one_population(key):
    strategy = ex.CMAES(population_size=6, restarts=ex.IPOP(max_population=30))
    state = strategy.init(key, SPHERE.spec)
    keys = iter(jax.random.split(key, 20))

    def generation(state, fitness):
        candidates, state = strategy.ask(next(keys), state)
        points = np.asarray(strategy.phenotypes(state, candidates))
        return strategy.tell(key, state, candidates, fitness(points))[0], points

    while state.search.rates.size == 6:
        state, _ = generation(state, lambda points: np.zeros(6))
    state, first = generation(state, lambda points: points[:, 0])
    state, second = generation(state, lambda points: points[:, 0])
    points = np.concatenate([first, second])
    weights = np.log(6.5 / np.arange(1, 7))
    assert_trees_close(state.mean, weights @ points[np.argsort(-points[:, 0])[:6]] / weights.sum())


def test_any_pytree_keeps_its_structure_and_dtypes(key):
    initial = {"gain": 1.0, "taps": (jnp.zeros((2, 2), jnp.float16), [0.0, 0.0])}

    def loss(p):
        return (p["gain"] - 3) ** 2 + sphere(p["taps"][0] - 1) + sphere(p["taps"][1] + 2)

    best = ex.run(ex.CMAES(), ex.tasks.minimize(loss, initial=initial), key, generations=150).best
    assert best.genome["taps"][0].dtype == jnp.float16
    assert_trees_close(best.genome, {"gain": 3, "taps": (np.ones((2, 2)), np.full(2, -2))}, 0.02)


def test_bounds_of_very_different_widths_need_no_tuning(key):
    low, high = np.array([1e-6, 1, -1e4]), np.array([1e-4, 2, 1e4])
    wanted = low + np.array([0.3, 0.6, 0.9]) * (high - low)
    task = ex.tasks.minimize(
        lambda x: sphere((x - wanted) / (high - low)), shape=3, bounds=(low, high)
    )
    assert ex.run(ex.OpenES(), task, key, generations=200).best.fitness > -1e-4


def test_a_sweep_over_sigma_and_seeds(key):
    def final(sigma, key):
        return ex.evolve(ex.CMAES(sigma=sigma, init_mean=3.0), SPHERE, key, generations=12)

    sweep = jax.vmap(jax.vmap(final, (None, 0)), (0, None))
    results = sweep(jnp.array([1e-4, 1.0]), jax.random.split(key, 3))
    assert results.state.mean.shape == (2, 3, 5)
    assert results.best.fitness[0].max() < -40 < -5 < results.best.fitness[1].min()


def test_new_numbers_compile_nothing_and_a_new_sigma_takes_effect(key, compilations):
    first = ex.run(ex.OpenES(sigma=0.1, learning_rate=0.1), SPHERE, key, generations=3)
    ex.run(ex.OpenES(sigma=0.1, learning_rate=0.1), SPHERE, key, generations=3, state=first)
    with compilations() as compiled:
        finer = ex.OpenES(sigma=0.02, learning_rate=0.3)
        second = ex.run(finer, SPHERE, key, generations=3, state=first)
    assert not compiled and second.state.sigma == pytest.approx(0.02)


@pytest.mark.parametrize("strategy", [ex.OpenES(), ex.CMAES(restarts=ex.IPOP())], ids=["ES", "CMA"])
@pytest.mark.slow_except("ES")
def test_the_drivers_agree(strategy, key):
    whole = ex.run(strategy, SPHERE, key, generations=8)
    half = ex.run(strategy, SPHERE, key, generations=4)
    assert_trees_equal(ex.run(strategy, SPHERE, key, generations=4, state=half).state, whole.state)
    assert_trees_close(ex.evolve(strategy, SPHERE, key, generations=8).state.mean, whole.state.mean)
    batched = ex.run(strategy, SPHERE, key, generations=8, batch_size=3)
    assert_trees_close(batched.state.mean, whole.state.mean)
    state = ex.init(strategy, SPHERE, key)
    for _ in range(8):
        state, _ = ex.step(strategy, SPHERE, key, state)
    assert_trees_close(state.mean, whole.state.mean)


def test_tell_takes_candidates_in_any_order_and_refuses_phenotypes(key):
    strategy = ex.CMAES()
    candidates, state = strategy.ask(key, strategy.init(key, SPHERE.spec))
    points = strategy.phenotypes(state, candidates)
    told = strategy.tell(key, state, candidates, points[:, 0])
    assert_trees_equal(strategy.tell(key, state, candidates[::-1], points[::-1, 0]), told)
    with pytest.raises(ex.ConfigurationError, match="candidates that ask gave"):
        strategy.tell(key, state, points, points[:, 0])


def test_on_a_noisy_task_the_mean_is_a_contender(key):
    task = ex.tasks.minimize(
        lambda key, x: sphere(x) + jax.random.normal(key), shape=50, noisy=True
    )
    result = ex.run(ex.SNES(init_mean=0.0), task, key, generations=1)
    assert_trees_equal(result.best.genome, result.state.mean)


def compiler_bytes(strategy, task):
    key = jax.random.key(0)
    state = jax.eval_shape(lambda: ex.init(strategy, task, key))
    memory = jax.jit(ex.step).lower(strategy, task, key, state).compile().memory_analysis()
    return memory.temp_size_in_bytes + memory.argument_size_in_bytes + memory.output_size_in_bytes


on_a_cpu = pytest.mark.skipif(jax.default_backend() != "cpu", reason="accelerators batch wider")


@on_a_cpu
@pytest.mark.parametrize(
    "kind", [ex.OpenES, ex.AdaptiveES, ex.PGPE, ex.ARS, ex.SNES, ex.SepCMAES, ex.LMMAES]
)
@pytest.mark.slow
def test_memory_is_flat_in_the_population(kind):
    task = ex.tasks.minimize(sphere, shape=100_000)
    small, large = (compiler_bytes(kind(population_size=size), task) for size in (1024, 4096))
    assert small < 150e6 and large - small < 0.01 * 3072 * 400_000


@on_a_cpu
@pytest.mark.slow
def test_low_rank_es_fits_a_million_parameters_in_a_gigabyte():
    strategy = ex.LowRankES(population_size=1024, encoding=ex.MLP(hidden=(1000, 1000)))
    assert strategy.dims(ex.tasks.CartPole().spec) > 1e6
    assert compiler_bytes(strategy, ex.tasks.CartPole()) < 1e9


BOXED = ex.tasks.minimize(sphere, shape=2, bounds=(0, 1))


@pytest.mark.parametrize(
    ("make", "task", "message"),
    [
        (lambda: ex.OpenES(sigma=0), SPHERE, "sigma is 0; it must be greater than 0"),
        (lambda: ex.CMAES(population_size=1), SPHERE, "population_size is 1"),
        (lambda: ex.CMAES(init_mean=[1, 2]), SPHERE, r"shape \(2,\); give .* shape \(5,\)"),
        (lambda: ex.CMAES(init_mean=np.nan), SPHERE, "init_mean is not finite"),
        (lambda: ex.CMAES(init_mean="middle"), SPHERE, "not an array of real numbers"),
        (lambda: ex.CMAES(init_mean=[0.5, 2]), BOXED, "outside the bounds of sphere"),
        (lambda: ex.CMAES(restarts="ipop"), SPHERE, "must be an instance of IPOP"),
        (lambda: ex.OpenES(optimizer=optax.sgd(1), learning_rate=1), SPHERE, "its own learning"),
        (lambda: ex.OpenES(encoding=ex.MLP()), SPHERE, "MLP evolves a network, but sphere takes"),
        (lambda: ex.OpenES(encoding=ex.Graph()), ex.tasks.XOR(), "use MLP, .* graph.Weights"),
        (ex.LowRankES, SPHERE, "sphere takes a vector; try CMAES"),
        (ex.NEAT, SPHERE, "sphere takes a vector; try CMAES"),
        (ex.CMAES, ex.tasks.minimize(lambda x: np.sum(np.asarray(x)), shape=2), "pass host=True"),
        (ex.CMAES, ex.tasks.minimize(lambda x: float(x[0]), shape=2), "pass host=True"),
    ],
)
def test_bad_input_names_its_cause_and_remedy(make, task, message, key):
    with pytest.raises(ex.ConfigurationError, match=message):
        ex.run(make(), task, key, generations=1)
