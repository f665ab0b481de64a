import jax
import jax.numpy as jnp
import numpy as np
import pytest

import evojax_elm as ex
from tests.support.toys import NOISY_SPHERE, Climber, sphere


def test_best_is_an_unbiased_score_and_not_a_lucky_episode():
    keys = jax.random.split(jax.random.key(0), 200)
    results = jax.vmap(lambda key: ex.evolve(Climber(), NOISY_SPHERE, key, generations=25))(keys)
    error = results.best.fitness + jax.vmap(sphere)(results.best.phenotype)
    # 144 episodes with noise 3 give 0.25, and 200 runs a standard error of 0.018.
    assert abs(error.mean()) < 0.06
    assert 0.2 < error.std() < 0.3
    # Nothing truly scores above 0, yet luck takes training fitness there in every run.
    assert results.history["best_fitness"].max(1).min() > 0


def test_luck_does_not_reach_a_target(key):
    result = ex.run(Climber(), NOISY_SPHERE, key, generations=50, target=2.0)
    assert (result.history["best_fitness"] > 2).any()
    assert result.stop == "generations"


def test_the_score_changes_at_the_stated_interval(key):
    task = NOISY_SPHERE.replace(scoring=ex.Scoring(every=4, contenders=50))
    score = ex.evolve(Climber(), task, key, generations=10).history["score"]
    np.testing.assert_array_equal(np.flatnonzero(np.diff(score)) + 1, [3, 7])


@pytest.mark.parametrize(("population", "tested"), [(64, [9, 19, 29, 39]), (20, [39])])
def test_a_small_population_is_tested_less_often(population, tested, key):
    result = ex.evolve(Climber(population_size=population), NOISY_SPHERE, key, generations=45)
    np.testing.assert_array_equal(np.flatnonzero(np.diff(result.history["score"])) + 1, tested)


def test_nominees_are_tested_too(key):
    class Oracle(Climber):
        def nominees(self, key, state):
            return jnp.zeros((1, 5))

    result = ex.evolve(Oracle(sigma=10), NOISY_SPHERE, key, generations=1)
    np.testing.assert_array_equal(result.best.genome, 0)


def test_a_proxy_trains_and_the_score_decides(key):
    class Misled(ex.Task):
        spec = ex.VectorSpec(shape=(5,))

        def evaluate(self, key, x):
            return ex.Evaluation(fitness=sphere(x))

        def score(self, key, x):
            return ex.Evaluation(fitness=-sphere(x))

    result = ex.run(Climber(), Misled(), key, generations=30)
    np.testing.assert_allclose(result.best.fitness, -sphere(result.best.phenotype), rtol=1e-6)
    assert result.best.fitness == result.history["score"][0]


def test_a_rare_invalid_episode_does_not_void_the_result(key):
    def flaky(key, x):
        return jnp.where(jax.random.uniform(key) < 0.05, jnp.nan, sphere(x))

    result = ex.run(Climber(), ex.tasks.minimize(flaky, shape=5, noisy=True), key, generations=30)
    np.testing.assert_allclose(result.best.fitness, -sphere(result.best.phenotype), rtol=1e-5)
