import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import evojax_elm as ex
from tests.support.toys import assert_trees_close


class Counter(ex.tasks.Control):
    """Shows the time, far from 0, and a constant. After its random end it shows garbage."""

    normalize: bool = ex.static(True)
    max_steps: int = ex.static(15)
    actions = ex.tasks.Continuous()

    def reset(self, key):
        return (0, jax.random.randint(key, (), 1, 25)), (1000.0, 7.0)

    def step(self, key, state, action):
        time, length = state[0] + 1, state[1]
        seen = jnp.where(time >= length, jnp.nan, 1000.0 + time), 7.0
        return (time, length), seen, -((action[0] - (time - 7) / 10) ** 2), time >= length


def test_statistics_cover_exactly_the_observations_that_valid_individuals_acted_on(key):
    task, times = Counter(), []
    network = ex.MLP().develop(ex.MLP().sample(key, task.spec), task.spec)
    state, valid = task.initial_state(), np.arange(40) % 4 > 0
    for keys in jax.random.split(key, (3, 40)):
        evaluation = jax.vmap(task.evaluate, (0, None))(keys, network)
        state = task.next_state(state, evaluation.replace(valid=valid))
        times += [1000 + time for steps in evaluation.steps[valid] for time in range(steps)]
    assert state.count == len(times)
    assert_trees_close(state.mean, np.array([np.mean(times), 7]), 1e-6)
    np.testing.assert_allclose(state.variance, [np.var(times), 0], rtol=1e-4)


@pytest.mark.parametrize("algorithm", [ex.OpenES(), ex.NEAT()], ids=["ES", "NEAT"])
@pytest.mark.slow
def test_the_best_phenotype_and_the_saved_one_carry_their_statistics(algorithm, key, tmp_path):
    task = Counter(episodes=3, common_episodes=True)
    result = ex.run(algorithm, task, key, generations=60, out=tmp_path)
    assert result.state.task_state.count == result.history["steps"].sum()
    raw = np.stack([1000.0 + np.arange(12), np.full(12, 7)], 1)
    assert_trees_close(result.best.phenotype(raw)[:, 0], (np.arange(12) - 6) / 10, 0.1)
    saved = json.loads((tmp_path / "best.json").read_text())["task_state"]
    np.testing.assert_array_equal(np.float32(saved["mean"]), result.best.phenotype.mean)


def test_an_old_best_keeps_the_statistics_that_it_was_scored_with(key):
    class Exact(Counter):
        noisy = False

        def reset(self, key):
            return (0, 9), (1000.0, 7.0)

        def step(self, key, state, action):
            # What it shows depends on the actions, so the statistics keep moving.
            state, (time, _), reward, done = super().step(key, state, action)
            return state, (time, action[0]), reward, done

    result = ex.run(ex.OpenES(learning_rate=3.0), Exact(), key, generations=30)
    assert result.best.task_state.count < result.state.task_state.count / 2
    assert_trees_close(
        Exact().evaluate(key, result.best.phenotype).fitness, result.best.fitness, 1e-3
    )


def test_a_minibatch_is_shared_and_fresh_and_the_score_uses_all_rows(key):
    inputs = np.arange(100.0) / 100
    task = ex.tasks.Supervised(inputs=inputs, targets=2 * inputs, minibatch=10)
    ex.check_task(task)
    first, second = map(task.share, jax.random.split(key))
    assert first.inputs.shape == (10, 1) and (first.inputs != second.inputs).any()
    assert_trees_close(first.targets, 2 * first.inputs)
    best = ex.run(ex.OpenES(), task, key, generations=50).best
    errors = np.asarray(best.phenotype(inputs[:, None]))[:, 0] - 2 * inputs
    assert best.fitness == pytest.approx(-np.mean(errors**2), rel=1e-3) and best.fitness > -0.01
