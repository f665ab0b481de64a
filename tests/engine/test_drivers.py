"""`step` and `evolve`, and what all three drivers agree on."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import evojax_elm as ex
from tests.support.toys import NOISY_SPHERE, SPHERE, Climber, assert_trees_close, sphere


def test_evolve_finds_the_optimum_and_reports_it(key):
    result = ex.evolve(Climber(sigma=0.1), SPHERE, key, generations=100)
    assert -0.02 < result.best.fitness <= 0
    assert result.best.fitness == pytest.approx(-sphere(result.best.phenotype))
    np.testing.assert_array_equal(
        result.history["score"], np.maximum.accumulate(result.history["best_fitness"])
    )
    assert (result.generations, result.evaluations) == (100, 2000)
    assert {len(column) for column in result.history.values()} == {100}
    assert result.state.generation == 100


@pytest.mark.parametrize("task", [SPHERE, NOISY_SPHERE], ids=["exact", "noisy"])
def test_the_three_drivers_agree(key, task):
    stepped = jax.lax.scan(
        lambda state, _: ex.step(Climber(), task, key, state),
        ex.init(Climber(), task, key),
        length=13,
    )
    evolved = ex.evolve(Climber(), task, key, generations=13)
    ran = ex.run(Climber(), task, key, generations=13)
    assert_trees_close(stepped, (evolved.state, evolved.history))
    assert_trees_close(ran, evolved)


def test_whole_runs_vmap_over_seeds_and_hyperparameters():
    def best(key, sigma):
        return ex.evolve(Climber(sigma=sigma), NOISY_SPHERE, key, generations=12)

    keys, sigmas = jax.random.split(jax.random.key(0), 3), jnp.array([0.1, 0.2, 0.4])
    sweep = jax.jit(jax.vmap(best))(keys, sigmas)
    for index in range(3):
        one = jax.tree.map(lambda leaf, index=index: leaf[index], sweep)
        assert_trees_close(one, best(keys[index], sigmas[index]))


def test_evolve_carries_on_inside_a_scan(key):
    def five_more(state, _):
        return ex.evolve(Climber(), SPHERE, key, generations=5, state=state).state, None

    state, _ = jax.lax.scan(five_more, ex.init(Climber(), SPHERE, key), length=3)
    assert_trees_close(state, ex.evolve(Climber(), SPHERE, key, generations=15).state)


def test_old_style_keys_work():
    old, new = (
        ex.evolve(Climber(), SPHERE, make(3), generations=2)
        for make in (jax.random.PRNGKey, jax.random.key)
    )
    assert_trees_close(old, new)


def test_invalid_individuals_are_counted_and_reach_nothing(key):
    task = ex.tasks.minimize(lambda x: jnp.where(x[0] > x[1], jnp.nan, sphere(x)), shape=2)
    result = ex.evolve(Climber(sigma=3), task, key, generations=10)
    assert 0 < result.history["invalid"].min() <= result.history["invalid"].max() < 20
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(result))


class Counting(ex.Task):
    """Fitness shows the shared draw and the carried state; extras show the individual's draw."""

    spec = ex.VectorSpec(shape=(1,))
    shared: float = 0.0
    seen: float = 0.0

    def initial_state(self):
        return {"seen": 0.0, "spread": 0.0}

    def bind(self, state):
        return self.replace(seen=state["seen"])

    def share(self, key):
        return self.replace(shared=jax.random.uniform(key))

    def evaluate(self, key, phenotype):
        return ex.Evaluation(
            fitness=self.seen + self.shared, steps=3, extras=jax.random.uniform(key)
        )

    def next_state(self, state, evaluation):
        return {"seen": state["seen"] + evaluation.steps.sum(), "spread": evaluation.extras.std()}


def test_task_state_shared_randomness_and_step_counts(key):
    result = ex.run(Climber(), Counting(), key, generations=4)
    history = result.history
    np.testing.assert_allclose(history["best_fitness"], history["mean_fitness"], rtol=1e-6)
    np.testing.assert_array_equal(np.floor(history["best_fitness"]), [0, 60, 120, 180])
    assert len(set(np.round(history["best_fitness"] % 1, 3))) == 4
    np.testing.assert_array_equal(history["steps"], 60)
    assert result.state.task_state["spread"] > 0.1


class Unmarked(Climber):
    name: str = "oops"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"algorithm": ex.NEAT()}, "NEAT evolves a network, but sphere takes a vector"),
        ({"task": ex.tasks.XOR()}, "Climber evolves a vector, but XOR takes a network"),
        ({"task": ex.tasks.XOR}, "the task is the class XOR"),
        ({"task": sphere}, "tasks.maximize"),
        ({"algorithm": Unmarked()}, r"Unmarked.name is a str.*static\(\)"),
        ({"key": 0}, r"jax.random.key\(seed\)"),
        ({"generations": 0}, "greater than or equal to 1"),
        ({"batch_size": 0}, "batch_size"),
        ({"state": {"mean": np.zeros(4)}}, "other sizes"),
        ({"task": ex.tasks.maximize(lambda x: x, shape=2)}, r"fitness of shape \(2,\)"),
    ],
)
@pytest.mark.parametrize("driver", [ex.evolve, ex.run])
def test_bad_arguments_are_refused_with_a_remedy(driver, key, arguments, message):
    usual = {"algorithm": Climber(), "task": SPHERE, "key": key, "generations": 1}
    with pytest.raises(ex.ConfigurationError, match=message):
        driver(**usual | arguments)
