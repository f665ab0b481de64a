"""Faults that other libraries have shipped, each over every strategy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import evojax_elm as ex
from tests.support.toys import assert_trees_close, assert_trees_equal

DIMS, SIZE = 4, 24
ON_VECTORS = {
    kind.__name__: kind(population_size=SIZE)
    for kind in (
        *(ex.OpenES, ex.AdaptiveES, ex.SimpleGA, ex.PGPE, ex.ARS, ex.SNES),
        *(ex.DifferentialEvolution, ex.CMAES, ex.SepCMAES, ex.LMMAES, ex.DiffusionEvolution),
    )
} | {"BIPOP": ex.CMAES(population_size=SIZE, restarts=ex.BIPOP(max_population=96))}
EVERYONE = ON_VECTORS | {"LowRankES": ex.LowRankES(population_size=SIZE, encoding=ex.MLP(hidden=2))}


def each(strategies):
    return pytest.mark.parametrize("strategy", strategies.values(), ids=strategies)


class Landscape(ex.Task):
    """Everything about it is a number, so each strategy compiles once for all the tests."""

    takes: ex.Spec
    optimum: float = 0.0
    curvature: float = 1.0
    slope: float = 0.0
    offset: float = 0.0
    terrace: float = 1e-30
    noise: float = 0.0
    holes: float = 0.0

    @property
    def spec(self):
        return self.takes

    def evaluate(self, key, x):
        x = x(jnp.ones(2)) if callable(x) else x
        value = self.slope * x.sum() - self.curvature * jnp.sum((x - self.optimum) ** 2)
        value = jnp.where(self.terrace > 1e-30, jnp.floor(value / self.terrace), value)
        noise, hole = jax.random.uniform(key, (2,))
        inside = True
        if getattr(self.takes, "bounds", None):
            inside = ((x >= self.takes.bounds[0]) & (x <= self.takes.bounds[1])).all()
        fitness = jnp.where(hole < self.holes, jnp.nan, self.offset + value + self.noise * noise)
        return ex.Evaluation(fitness=fitness, valid=inside)


def landscape(strategy, bounds=(-np.inf, np.inf), **settings):
    if isinstance(strategy, ex.LowRankES):
        return Landscape(takes=ex.NetworkSpec(inputs=2, outputs=DIMS), **settings)
    return Landscape(takes=ex.VectorSpec(shape=(DIMS,), bounds=bounds), **settings)


def run(strategy, generations, state=None, **settings):
    task = landscape(strategy, **settings)
    return ex.run(strategy, task, jax.random.key(0), generations=generations, state=state)


def assert_finite(result):
    assert all(np.isfinite(x).all() for x in jax.tree.leaves(result.state.search))


@each(EVERYONE)
@pytest.mark.slow_except("OpenES", "CMAES")
def test_conforms(strategy):
    ex.check_algorithm(strategy.replace(weight_decay=0.01))


@each(EVERYONE)
@pytest.mark.parametrize(("optimum", "offset"), [(0.0, 0.0), (1.5, 0.0), (1.5, 1000.0)])
def test_converges_and_stays_finite_long_after(strategy, optimum, offset):
    result = run(strategy, 300, optimum=optimum, offset=offset)
    assert result.best.fitness - offset > -0.02
    later = run(strategy, 5000, result, optimum=optimum, offset=offset)
    assert_finite(later)
    assert not later.history["invalid"].any()
    assert later.history["best_fitness"][-500:].max() - offset > -0.02


@each(EVERYONE)
@pytest.mark.parametrize("case", [{"slope": 1.0}, {"noise": 1.0}, {"slope": 1e30}], ids=str)
def test_stays_finite_where_there_is_no_optimum(strategy, case):
    assert_finite(run(strategy, 5000, curvature=0.0, **case))


@each({name: one for name, one in EVERYONE.items() if name != "BIPOP"})
def test_a_flat_function_leaves_sigma_alone(strategy):
    first = run(strategy, 1, curvature=0.0)
    assert_trees_equal(run(strategy, 100, first, curvature=0.0).state.sigma, first.state.sigma)


@each({name: EVERYONE[name] for name in ("SNES", "PGPE", "CMAES", "SepCMAES", "LMMAES")})
def test_fitness_that_is_mostly_tied_does_not_shrink_sigma(strategy):
    # About one candidate in each generation differs from the rest, and by chance alone.
    task = landscape(strategy, curvature=0.0, holes=0.05)
    finals = [
        ex.run(strategy, task, jax.random.key(seed), generations=50).state.sigma.mean()
        for seed in range(20)
    ]
    first = strategy.init(jax.random.key(0), task.spec).sigma.mean()
    assert 0.3 < np.exp(np.log(finals).mean()) / first < 3


@each(EVERYONE)
def test_climbs_terraces(strategy):
    assert run(strategy, 300, optimum=1.5, terrace=0.5).best.fitness == -1


@each(EVERYONE)
def test_some_invalid_fitness_does_no_harm(strategy):
    result = run(strategy, 400, optimum=1.5, holes=0.1)
    assert result.history["invalid"].sum() > 500
    assert np.isfinite(result.history["best_fitness"]).all()
    assert result.best.fitness > -0.02
    assert_finite(result)


@each(EVERYONE)
def test_a_generation_with_nobody_valid_changes_nothing(strategy, key):
    candidates, asked = strategy.ask(key, run(strategy, 5).state.algorithm_state)
    told, _ = strategy.tell(key, asked, candidates, np.full(SIZE, np.nan))
    assert_trees_equal(told, asked)


@each(EVERYONE)
def test_the_best_is_the_genome_with_the_highest_raw_fitness(strategy, key):
    result = run(strategy, 20, optimum=1.5, offset=7.0)
    assert result.best.fitness == result.history["best_fitness"].max()
    again = landscape(strategy, optimum=1.5, offset=7.0).evaluate(key, result.best.phenotype)
    np.testing.assert_allclose(again.fitness, result.best.fitness, rtol=1e-4)


@each(ON_VECTORS)
@pytest.mark.parametrize(
    ("low", "high"),
    [
        (-1.0, 1.0),
        (1.0, 1.001),
        (np.array([0, -1000, 0, 2]), np.array([1e-3, 1000, 1, 3])),
    ],
    ids=["usual", "tight", "uneven"],
)
def test_finds_a_corner_of_the_box_without_leaving_it(strategy, low, high):
    slope = 1.0 if np.ndim(low) == 0 else 0.0
    result = run(strategy, 400, bounds=(low, high), curvature=1 - slope, slope=slope, optimum=-5.0)
    assert not result.history["invalid"].any()
    wanted = high if slope else np.clip(-5, low, high)
    errors = np.abs(result.best.genome - wanted) / (high - low)
    assert (errors if slope else errors[1]).max() < 0.01


@each(ON_VECTORS)
def test_finds_an_optimum_on_a_single_wall(strategy):
    result = run(strategy, 400, bounds=(0.5, np.inf))
    assert not result.history["invalid"].any()
    assert_trees_close(result.best.genome, np.full(DIMS, 0.5), 0.02)


@each({name: one for name, one in ON_VECTORS.items() if name not in ("CMAES", "BIPOP")})
@pytest.mark.slow
def test_more_parameters_than_an_int32_can_square(strategy, key):
    task = ex.tasks.minimize(lambda x: jnp.mean(x**2), shape=50_000)
    result = ex.run(strategy.replace(init_mean=1.0, sigma=0.002), task, key, generations=8)
    assert_finite(result)
    assert jnp.mean(result.state.mean**2) < 1


def test_full_cma_refuses_what_cannot_fit_and_names_the_way_out(key):
    task = ex.tasks.minimize(jnp.sum, shape=1_000_000)
    with pytest.raises(ex.ConfigurationError, match=r"16,000.0 GB, .* use SepCMAES or LMMAES"):
        ex.run(ex.CMAES(), task, key, generations=1)
