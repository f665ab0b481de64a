import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import evojax_elm as ex
from evojax_elm import diffusion
from evojax_elm.diffusion import ControlTask, Environment, NoiseTask
from tests.support.mixtures import PLANE, PROBLEMS, rightwards
from tests.support.toys import Linear, assert_trees_close

PROBLEM = PROBLEMS["linear"]
ENV = PROBLEM.environment(discretization_steps=20)
NORMAL = diffusion.GaussianMixture(weights=[1], means=[0], covariances=[1])
METHODS = (diffusion.best_of_n, diffusion.svdd, diffusion.smc)
each_method = pytest.mark.parametrize("method", METHODS, ids=lambda method: method.__name__)


def on_host(x):
    return float(x[0])


def below_three(x):
    return x[0], x[0] < 3


def gap_closed(problem, env):
    fresh = jax.random.key(123)
    before = env.replace(control_policy=None).sample(fresh, 20_000).costs.mean()
    return (before - env.sample(fresh, 20_000).costs.mean()) / (before + problem.log_z)


def test_best_of_n_is_the_extreme_that_the_scale_points_to(key):
    env = Environment(base_model=NORMAL, reward=rightwards, discretization_steps=20)
    for scale in (1.0, -1.0):
        draws = diffusion.best_of_n(env.replace(reward_scale=scale), key, 2000, candidates=2)
        np.testing.assert_allclose(draws.rewards.mean(), scale / np.sqrt(np.pi), atol=0.05)


def test_svdd_nears_the_target_and_stays_on_the_data(key):
    x = diffusion.svdd(ENV, key, 2000, candidates=16).sample
    np.testing.assert_allclose(x.mean(), PROBLEM.target.mean, atol=0.2)
    assert x.max() < 5 and len(np.unique(x)) > 1990


def test_smc_leaves_invalid_samples_out_of_the_target(key):
    found = diffusion.smc(ENV.replace(reward=below_three), key, 20_000)
    modes = stats.norm(PROBLEM.target.means.ravel(), np.sqrt(PROBLEM.target.covariances.ravel()))
    share = PROBLEM.target.weights @ modes.cdf(3)
    np.testing.assert_allclose(found.log_z, PROBLEM.log_z + np.log(share), atol=0.05)
    np.testing.assert_allclose(np.exp(found.log_weights).sum(), 1, 1e-4)
    equal = found.resampled(key, 500)
    assert equal.valids.all() and 1 < found.effective_size <= found.valids.sum()
    weighted = np.exp(found.log_weights) @ found.rewards
    np.testing.assert_allclose(equal.rewards.mean(), weighted, atol=0.15)


def test_smc_with_no_valid_sample_says_so_without_nan(key):
    found = diffusion.smc(ENV.replace(reward=lambda x: jnp.nan), key, 8)
    assert found.log_z == -np.inf and found.effective_size == 0
    assert (found.log_weights == -np.inf).all() and np.isfinite(found.sample).all()


@each_method
def test_a_host_reward_steers_as_a_compiled_one_does(method, key):
    env = ENV.replace(discretization_steps=4, reward_scale=3.0)
    host = env.replace(reward=on_host, host_reward=True)
    assert_trees_close(method(host, key, 6), jax.jit(lambda: method(env, key, 6))(), 1e-4)


@pytest.mark.parametrize("method", METHODS[:2], ids=lambda method: method.__name__)
def test_each_draw_follows_its_own_conditioning(method, key):
    def near(x, goal):
        return -jnp.abs(x[0] - goal)

    goals = np.tile([-1.0, 3.0], 20)
    draws = method(ENV.replace(reward=near, reward_scale=20.0), key, 40, candidates=64, goal=goals)
    assert np.abs(draws.sample[:, 0] - goals).mean() < 0.2


def test_adjoint_matching_finds_the_control_of_a_gaussian(key):
    """There the best network is the constant λ, which these parameters can express."""
    constant = diffusion.Model(apply=lambda params, x, t: params, params=jnp.zeros(1), shape=1)
    env = Environment(
        base_model=NORMAL, reward=rightwards, reward_scale=-1.5, discretization_steps=50
    )
    options = {"steps": 150, "batch_size": 16, "learning_rate": 0.1}
    controlled, costs = diffusion.adjoint_matching(env, key, network=constant, **options)
    np.testing.assert_allclose(controlled.control_policy.network.params, -1.5, atol=0.03)
    np.testing.assert_allclose(costs[-50:].mean(), -(1.5**2) / 2, atol=0.15)


@pytest.mark.slow
@pytest.mark.parametrize("problem", PROBLEMS.values(), ids=PROBLEMS)
def test_adjoint_matching_closes_the_gap(problem, key):
    assert gap_closed(problem, diffusion.adjoint_matching(problem.environment(), key)[0]) > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("problem", PROBLEMS.values(), ids=PROBLEMS)
@pytest.mark.parametrize("algorithm", [ex.OpenES(), ex.NEAT()], ids=["OpenES", "NEAT"])
def test_an_evolved_controller_closes_the_gap(algorithm, problem, key):
    task = ControlTask(environment=problem.environment(discretization_steps=50))
    result = ex.run(algorithm, task, key, generations=300)
    assert gap_closed(problem, task.controlled(result.best.phenotype)) > 0.9


@pytest.mark.slow
def test_a_small_evolved_controller_closes_most_of_it(key):
    task = ControlTask(environment=ENV, samples=128)
    result = ex.run(
        ex.SNES(population_size=16, encoding=ex.MLP(hidden=())), task, key, generations=50
    )
    controlled = task.controlled(result.best.phenotype)
    assert gap_closed(PROBLEM, controlled) > 0.75
    fresh = controlled.sample(jax.random.key(1), 20_000).costs.mean()
    np.testing.assert_allclose(result.best.fitness, -fresh, atol=0.03)


def test_a_generation_shares_its_noise_and_invalid_samples_cost_more(key):
    task = ControlTask(environment=ENV.replace(reward=below_three), samples=50).share(key)
    still = Linear(weights=jnp.zeros((1, 2)))
    x = np.asarray(ENV.sample(key, 50).sample)
    expected = np.where(x < 3, x / 2, x.min() / 2 - 5).mean()
    for seed in (1, 2):
        np.testing.assert_allclose(
            task.evaluate(jax.random.key(seed), still).fitness, expected, 1e-5
        )


def test_evolved_noise_finds_the_best_typical_sample(key):
    env = Environment(base_model=NORMAL, reward=rightwards, discretization_steps=20)
    task = NoiseTask(environment=env)
    result = ex.run(ex.SNES(population_size=16, init_mean=0.0), task, key, generations=30)
    np.testing.assert_allclose(result.best.fitness, stats.norm.ppf(0.995), rtol=0.03)
    assert_trees_close(task.decoded(result.best.phenotype).rewards[0], result.best.fitness)


def test_an_archive_of_noise_holds_every_mode(key):
    env = Environment(base_model=PLANE.model(), reward=rightwards, discretization_steps=10)
    task = NoiseTask(environment=env, descriptor=lambda x: x, descriptor_bounds=([-3, -3], [3, 3]))
    search = ex.MAPElites(cells=ex.Grid(shape=(6, 6)), population_size=32)
    archive = ex.run(search, task, key, generations=10).state.archive
    cells = archive.table()["cell"]
    samples = task.decoded(archive.genomes[cells]).sample
    assert_trees_close(samples, archive.descriptors[cells], 1e-4)
    assert np.linalg.norm(samples[:, None] - PLANE.means, axis=2).min(0).max() < 1


def test_noise_stays_standard_normal_under_mutation_and_typical_whatever_it_is(key):
    spec, encoding = ex.NoiseSpec(shape=(400,)), ex.Noise()
    x = jax.lax.fori_loop(
        0,
        200,
        lambda i, x: encoding.vary(jax.random.fold_in(key, i), x[None], None, spec),
        encoding.sample(key, spec),
    )
    assert stats.kstest(x, "norm").pvalue > 0.01
    lengths = np.linalg.norm(spec.typical(x * np.array([[0], [1e-20], [1e30]], "f")), axis=1)
    np.testing.assert_allclose(lengths, stats.chi(400).ppf([0.5, 0.01, 0.99]), rtol=0.03)


@pytest.mark.parametrize(
    ("kind", "workers"), [(NoiseTask, 1), pytest.param(ControlTask, 0, marks=pytest.mark.slow)]
)
@pytest.mark.slow
def test_run_takes_a_host_reward_to_the_same_result(kind, workers, key):
    env = ENV.replace(discretization_steps=4)
    options = {"samples": 3, "scoring": ex.Scoring(repeats=2)} if kind is ControlTask else {}
    host = env.replace(reward=on_host, host_reward=True)
    tasks = [
        kind(environment=each, pool=ex.Pool(workers=workers), **options) for each in (env, host)
    ]
    results = [ex.run(ex.SNES(population_size=6), task, key, generations=3) for task in tasks]
    assert_trees_close(*((result.history, result.best.fitness) for result in results), 1e-4)
    with pytest.raises(ex.ConfigurationError, match="runs on the host"):
        ex.evolve(ex.SNES(population_size=6), tasks[1], key, generations=3)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [NoiseTask, ControlTask])
def test_the_tasks_conform(kind):
    ex.check_task(kind(environment=ENV))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda key: diffusion.smc(ENV.replace(noise=0), key, 8), "smc needs noise"),
        (lambda key: diffusion.svdd(ENV.replace(noise=0), key, 8), "svdd needs noise"),
        (lambda key: diffusion.smc(ENV.replace(reward=None), key, 8), "no reward"),
        (lambda key: diffusion.smc(NORMAL, key, 8), "cannot be steered"),
        (lambda key: diffusion.best_of_n(ENV, key, 8, candidates=0), "candidates is 0"),
        (lambda key: diffusion.adjoint_matching(ENV.replace(noise=1), key), "memoryless"),
        (lambda key: diffusion.adjoint_matching(ENV.replace(host_reward=True), key), "on the host"),
        (lambda key: diffusion.adjoint_matching(ENV.replace(policy=NORMAL), key), "policy already"),
        (lambda key: NoiseTask(environment=ENV, descriptor=rightwards), "or neither"),
        (lambda key: ex.run(ex.NEAT(), NoiseTask(environment=ENV), key, generations=1), "a vector"),
    ],
)
def test_mistakes_are_named(mistake, message, key):
    with pytest.raises(ex.ConfigurationError, match=message):
        mistake(key)
