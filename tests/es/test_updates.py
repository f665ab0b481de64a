"""One update of each strategy, against plain NumPy on the candidates that it handed out."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from scipy.stats import rankdata

import evojax_elm as ex
from evojax_elm.es.cma.shapes import LimitedMemory
from tests.support.toys import assert_trees_close

SIGMA = 0.5
# Short rows are independent. Long ones overlap, and are summed in several batches.
both_kinds_of_noise = pytest.mark.parametrize("dims", [7, 20_000])


def generation(strategy, dims, state=None, fitness=None, seed=0):
    """The steps from the mean in units of SIGMA, their fitness, and the states around them."""
    key = jax.random.key(seed)
    state = state or strategy.init(key, ex.VectorSpec(shape=(dims,)))
    candidates, asked = strategy.ask(key, state)
    points = np.asarray(strategy.phenotypes(asked, candidates), float)
    # Whole numbers, so that there are ties.
    rng = np.random.default_rng(seed)
    fitness = (
        rng.integers(12, size=len(points)).astype(float) if fitness is None else fitness(points)
    )
    told, _ = strategy.tell(key, asked, candidates, fitness)
    return (points - np.asarray(asked.mean)) / SIGMA, fitness, asked, told


def centred(fitness):
    return (rankdata(fitness) - 1) / (len(fitness) - 1) - 0.5


def by_place(weights, fitness):
    """Weights from the best place down, averaged over equals."""
    falling = np.sort(fitness)[::-1]
    return np.array([weights[falling == value].mean() for value in fitness])


@both_kinds_of_noise
@pytest.mark.parametrize("size", [30, 31])
def test_open_es(dims, size):
    es = ex.OpenES(population_size=size, sigma=SIGMA, optimizer=optax.sgd, learning_rate=0.3)
    z, fitness, before, after = generation(es, dims)
    unpaired = 2 - size % 2
    np.testing.assert_array_equal(z[:unpaired], 0)
    z, fitness = z[unpaired:], fitness[unpaired:]
    assert_trees_close(z[::2], -z[1::2])
    assert_trees_close(after.mean - before.mean, 0.3 * centred(fitness) @ z / (len(z) * SIGMA))


@pytest.mark.parametrize(
    "settings",
    [
        {"optimizer": optax.sgd(optax.linear_schedule(0.3, 0.0, 3), momentum=0.9)},
        {
            "optimizer": functools.partial(optax.sgd, momentum=0.9),
            "learning_rate": optax.linear_schedule(0.3, 0.0, 3),
        },
    ],
    ids=["ready", "made"],
)
def test_momentum_and_schedules(settings):
    es, state, velocity = ex.OpenES(population_size=30, sigma=SIGMA, **settings), None, 0
    for seed, rate in enumerate([0.3, 0.2, 0.1]):
        z, fitness, before, state = generation(es, 5, state, seed=seed)
        velocity = 0.9 * velocity + centred(fitness[2:]) @ z[2:] / (28 * SIGMA)
        assert_trees_close(state.mean - before.mean, rate * velocity)


@both_kinds_of_noise
def test_pgpe(dims):
    es = ex.PGPE(population_size=30, sigma=SIGMA, sigma_learning_rate=0.1, max_sigma_change=9.0)
    z, fitness, _, after = generation(es, dims)
    change = 0.1 * (centred(fitness[2:])[:, None] * (z[2:] ** 2 - 1)).mean(0)
    assert_trees_close(after.sigma, SIGMA * np.exp(change))


@both_kinds_of_noise
@pytest.mark.parametrize("scale", [1.0, 1e30, 1e-30])
def test_ars(dims, scale):
    es = ex.ARS(population_size=26, sigma=SIGMA, learning_rate=0.2, top_fraction=0.25)
    z, fitness, before, after = generation(es, dims, fitness=lambda x: scale * np.sin(9 * x[:, 0]))
    sides = fitness[2:].reshape(-1, 2)
    top = np.argsort(-sides.max(1))[:3]
    step = 0.2 / (3 * sides[top].std()) * (sides[top, 0] - sides[top, 1]) @ z[2::2][top]
    assert_trees_close(after.mean - before.mean, step, 1e-4)


@both_kinds_of_noise
def test_snes(dims):
    z, fitness, before, after = generation(ex.SNES(population_size=30, sigma=SIGMA), dims)
    weights = np.maximum(np.log(16) - np.log(np.arange(1, 31)), 0)
    utility = by_place(weights / weights.sum(), fitness) - 1 / 30
    rate = (3 + np.log(dims)) / (5 * dims**0.5)
    assert_trees_close(after.mean - before.mean, SIGMA * utility @ z)
    assert_trees_close(after.sigma, SIGMA * np.exp(rate / 2 * utility @ (z**2 - 1)))


def test_adaptive_es_moves_to_the_best_probe_along_the_last_gradient():
    es = ex.AdaptiveES(population_size=30, sigma=SIGMA, probes=6)
    z, fitness, _, state = generation(es, 50)
    gradient = centred(fitness[6:]) @ z[6:]
    probes, fitness, before, after = generation(es, 50, state, lambda x: x @ gradient, seed=1)
    lengths = np.linalg.norm(probes[:6], axis=1, keepdims=True)
    assert_trees_close(probes[:6], lengths * gradient / np.linalg.norm(gradient))
    assert lengths[0] == 0 and lengths[5] == pytest.approx(16 * lengths[1], rel=1e-3)
    assert_trees_close(after.mean - before.mean, SIGMA * probes[5])


def test_simple_ga_keeps_the_top_fraction_and_mutates_each_survivor_equally_often():
    ga = ex.SimpleGA(population_size=40, sigma=0.01, survival=0.1, finest=1.0)
    steps, fitness, before, state = generation(ga, 100, fitness=lambda x: x[:, 0])
    survivors = (before.mean + SIGMA * steps)[np.argsort(-fitness)[:4]]
    assert_trees_close(state.search.members, survivors)
    candidates, state = ga.ask(jax.random.key(1), state)
    gaps = np.linalg.norm(ga.phenotypes(state, candidates)[:, None] - survivors, axis=2)
    np.testing.assert_array_equal(np.bincount(gaps.argmin(1)), 10)
    assert (gaps.min(1) < 1e-5).sum() == 4
    assert np.median(gaps.min(1)) == pytest.approx(0.01 * 100**0.5, rel=0.1)


def test_differential_evolution_adds_a_difference_of_two_others_to_a_third():
    de = ex.DifferentialEvolution(population_size=5, crossover=1.0, greed=0.0)
    _, old_fitness, _, state = generation(de, 20)
    for seed in range(1, 10):
        steps, fitness, before, after = generation(de, 20, state, seed=seed)
        members, points = np.asarray(before.search.members), before.mean + SIGMA * steps
        for own, mix in enumerate(np.linalg.lstsq(members.T, points.T)[0].T):
            minus, *zeros, plus, one = np.sort(mix)
            assert_trees_close((mix[own], zeros, plus + minus, one), (0, [0, 0], 0, 1), 1e-4)
            assert 0.45 <= plus <= 0.9
        wins = fitness >= old_fitness
        assert_trees_close(after.search.members, np.where(wins[:, None], points, members))


def test_diffusion_evolution_takes_a_ddim_step_towards_the_weighted_mean():
    strategy = ex.DiffusionEvolution(population_size=9, sigma=SIGMA, steps=4, mutation=0.0)
    _, _, _, state = generation(strategy, 2)
    steps, fitness, before, after = generation(strategy, 2, state, seed=1)
    x = steps + (before.mean - before.search.centre) / SIGMA
    angles = np.pi / 8 * np.array([1, 2])
    (alpha, next_alpha), (beta, next_beta) = np.sin(angles), np.cos(angles)

    def kernel(sources):
        return np.exp(-((x[:, None] - sources) ** 2).sum(2) / (2 * beta**2))

    weights = kernel(alpha * x) * np.exp(-rankdata(-fitness) / (0.08 * 9)) / kernel(x).sum(1)
    ends = weights @ x / weights.sum(1, keepdims=True)
    expected = next_alpha * ends + next_beta * (x - alpha * ends) / beta
    assert_trees_close(after.search.offsets, expected, 1e-4)


def test_diffusion_evolution_settles_on_several_optima_at_once(key):
    corners = np.array([[2, 2], [2, -2], [-2, 2], [-2, -2]])
    task = ex.tasks.minimize(lambda x: jnp.sum((abs(x) - 2) ** 2), shape=2, bounds=(-5, 5))
    strategy = ex.DiffusionEvolution(population_size=512, init_mean=0.0)
    result = ex.run(strategy, task, key, generations=strategy.steps - 1)
    candidates, state = strategy.ask(key, result.state.algorithm_state)
    gaps = np.linalg.norm(strategy.phenotypes(state, candidates)[:, None] - corners, axis=2)
    assert gaps.min(0).max() < 0.2 and np.median(gaps.min(1)) < 0.3


def test_cma_es_follows_the_tutorial():
    n, size = 30, 14
    z, fitness, before, after = generation(ex.CMAES(sigma=SIGMA), n)
    raw = np.log((size + 1) / 2) - np.log(np.arange(1, size + 1))
    good, bad = raw.clip(min=0) / raw.clip(min=0).sum(), raw.clip(max=0) / raw.clip(max=0).sum()
    mu = 1 / (good**2).sum()
    c_sigma, c_c = (mu + 2) / (n + mu + 3), (4 + mu / n) / (n + 4 + 2 * mu / n)
    c_1, c_mu = 2 / ((n + 1.3) ** 2 + mu), 2 * (0.25 + mu + 1 / mu - 2) / ((n + 2) ** 2 + mu)
    bad *= min(1 + c_1 / c_mu, 1 + 2 / (bad**2).sum() / (mu + 2), (1 - c_1 - c_mu) / n / c_mu)
    good, bad = by_place(good, fitness), by_place(bad, fitness)

    shift = good @ z / np.linalg.norm(good)
    path = (c_c * (2 - c_c)) ** 0.5 * shift
    weights = good - bad * n / (z**2).sum(1)
    change = c_1 * (np.outer(path, path) - np.eye(n))
    change += c_mu * (z.T * weights @ z - (good - bad).sum() * np.eye(n))
    usual = n**0.5 * (1 - 1 / (4 * n) + 1 / (21 * n**2))
    length = (c_sigma * (2 - c_sigma)) ** 0.5 * np.linalg.norm(shift)
    sigma = SIGMA * np.exp(c_sigma / (1 + c_sigma) * (length / usual - 1))

    assert_trees_close(after.mean - before.mean, SIGMA * good @ z)
    factor = np.asarray(after.sigma * after.search.shape.factor) / sigma
    # The tutorial's covariance is I + change. Ours differs by change² / 4, 2% of it here.
    assert_trees_close(factor.T @ factor, np.eye(n) + change + change @ change / 4, 1e-4)


def test_limited_memory_steps_equal_the_papers_loop():
    es, state = ex.LMMAES(sigma=SIGMA), None
    for seed in range(30):
        state = generation(es, 40, state, lambda x: x[:, 0], seed)[-1]
    shape: LimitedMemory = state.search.shape
    step = z = np.random.default_rng(0).normal(size=40)
    for order, path in enumerate(np.asarray(shape.paths, float)):
        rate = 1 / (1.5**order * 40)
        step = ((1 - rate) * step + rate * path * (path @ step)) / (1 - rate)
    assert np.linalg.norm(step - z) > 0.1
    assert_trees_close(shape.step(jnp.asarray(z)), step, 1e-4)


@both_kinds_of_noise
def test_weight_decay_is_a_penalty_on_the_mean_square(dims):
    es = ex.SNES(population_size=10, sigma=SIGMA)
    decayed = generation(es.replace(weight_decay=50.0), dims, fitness=lambda x: x[:, 0] / dims)
    penalised = generation(es, dims, fitness=lambda x: x[:, 0] / dims - 50 * (x**2).mean(1))
    assert_trees_close(decayed[-1].mean, penalised[-1].mean)
