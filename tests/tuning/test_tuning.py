import jax
import numpy as np
import optax
import pytest

import evojax_elm as ex
from tests.support import graphs

LINEAR = {
    "inputs": 2,
    "outputs": 1,
    "nodes": [{"id": 2}],
    "connections": [{"source": source, "target": 2, "weight": 0.0} for source in range(2)],
}
X = np.random.default_rng(0).normal(size=(12, 2))
Y = X @ [1.5, -2] + 0.5 + np.random.default_rng(1).normal(size=12) / 5
DATA = ex.tasks.Supervised(inputs=X, targets=Y)


class Aim(ex.tasks.Control):
    """One step, whose best action is half of what is seen. It has no gradient."""

    max_steps: int = ex.static(1)
    actions = ex.tasks.Continuous(shape=(), bounds=None)

    def reset(self, key):
        return (seen := jax.random.normal(key, (2,))), seen

    def step(self, key, state, action):
        return state, state, -((jax.lax.stop_gradient(action) - state[0] / 2) ** 2), True


def test_a_supervised_loss_reaches_least_squares_and_keeps_the_structure(key):
    genome = ex.graph.from_dict(LINEAR).with_capacity(hidden=2, connections=4)
    tuned = ex.fine_tune(genome, DATA, key, steps=300, optimizer=optax.sgd(0.2))
    graph = ex.graph.to_dict(tuned.genome)
    found = [*(link["weight"] for link in graph["connections"]), graph["nodes"][0]["bias"]]
    np.testing.assert_allclose(found, np.linalg.lstsq(np.c_[X, np.ones(12)], Y)[0], atol=1e-3)
    assert tuned.fitness_before == pytest.approx(-np.mean(Y**2), rel=1e-5)
    assert tuned.fitness == pytest.approx(
        -np.mean((np.ravel(tuned.phenotype(X)) - Y) ** 2), rel=1e-4
    )
    graphs.assert_valid(jax.device_get(tuned.genome))


def test_a_policy_gradient_finds_the_known_best_policy(key):
    tuned = ex.fine_tune(ex.graph.from_dict(LINEAR), Aim(), key, steps=150)
    np.testing.assert_allclose(tuned.genome.connections.weight, [0.5, 0], atol=0.05)
    assert tuned.fitness > -0.01 and tuned.fitness_before < -0.2


def test_steps_that_only_do_harm_leave_the_genome_as_it_was(key):
    encoding = ex.MLP(hidden=())
    genome = encoding.sample(key, DATA.spec)
    options = {"steps": 50, "optimizer": optax.sgd, "learning_rate": 1e6}
    tuned = ex.fine_tune(genome, DATA, key, encoding=encoding, **options)
    jax.tree.map(np.testing.assert_array_equal, tuned.genome, genome)


@pytest.mark.slow
def test_pretraining_fits_each_genome_to_its_own_targets(key):
    neat, targets = ex.NEAT(population_size=6), np.linspace(-2, 2, 18).reshape(6, 3, 1)
    fitted = ex.pretrain(neat, DATA, key, inputs=X[:3], targets=targets, steps=1500)
    population = fitted.init(key, DATA.spec).population
    found = jax.jit(jax.vmap(lambda genome: ex.graph.develop(genome)(X[:3])))(population)
    np.testing.assert_allclose(found, targets, atol=0.05)


@pytest.mark.slow
def test_pretraining_makes_a_uniform_population_diverse(key):
    same = ex.Graph(weight_init=ex.graph.Normal(sigma=0.01), start=ex.graph.Dense(hidden=4))
    neat, task = ex.NEAT(population_size=64, encoding=same), ex.tasks.CartPole()
    states = np.random.default_rng(0).normal(size=(6, 4))

    def spread(neat):
        population = neat.init(key, task.spec).population
        return jax.vmap(lambda genome: ex.graph.develop(genome)(states))(population).std(0).mean()

    assert spread(ex.pretrain(neat, task, key, inputs=states)) > 0.5 > 10 * spread(neat)


@pytest.mark.slow
@pytest.mark.parametrize("task", [ex.tasks.Pendulum(normalize=True), ex.tasks.CartPoleSwingUp()])
def test_fine_tuning_improves_an_evolved_policy_on_fresh_episodes(task, key):
    neat = ex.NEAT(encoding=ex.Graph(start=ex.graph.Dense(hidden=8)))
    result = ex.run(neat, task, key, generations=10)
    tuned = ex.fine_tune(result, task, key)
    keys = jax.random.split(jax.random.key(9), 200)
    before, after = (
        jax.vmap(task.evaluate, (0, None))(keys, each.phenotype).fitness
        for each in (result.best, tuned)
    )
    assert (after - before).mean() > 3 * (after - before).std() / 200**0.5


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda key: ex.fine_tune([np.zeros(2)], DATA, key), "encoding="),
        (
            lambda key: ex.fine_tune(ex.graph.from_dict(LINEAR), ex.tasks.CartPole(), key),
            "2 inputs",
        ),
        (
            lambda key: ex.fine_tune(ex.graph.from_dict(LINEAR), Aim(normalize=True), key),
            "statistics",
        ),
        (lambda key: ex.pretrain(ex.NEAT(), DATA, key, inputs=X[:, :1]), r"give \[rows, 2\]"),
        (lambda key: ex.pretrain(ex.NEAT(), DATA, key, inputs=X, targets=Y[1:]), r"\[150, 12, 1\]"),
        (lambda key: ex.pretrain(ex.OpenES(), DATA, key, inputs=X), "takes a NEAT"),
    ],
)
def test_bad_input_is_refused_with_the_remedy(attempt, message, key):
    with pytest.raises(ex.ConfigurationError, match=message):
        attempt(key)
