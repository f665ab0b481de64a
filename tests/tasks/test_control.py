import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import evojax_elm as ex
from evojax_elm.core.trigonometry import sin_cos
from evojax_elm.tasks import CartPole, Continuous, Control, Discrete
from tests.support import graphs
from tests.support.toys import Linear


class Walk(Control):
    """Earns each step's length, until it passes 10. Its state starts as an integer."""

    actions = Continuous(shape=(), bounds=(0, 4))

    def reset(self, key):
        return 0, {"one": 1.0}

    def step(self, key, position, action):
        return position + action, {"one": 1.0}, action, position + action > 10


def walkers(*outputs):
    return Linear(weights=jnp.array(outputs).reshape(-1, 1, 1))


def test_each_lane_stops_counting_when_its_episode_ends(key):
    lanes = jax.vmap(Walk(max_steps=23).evaluate, (None, 0))(key, walkers(1, -0.25, -0.875, 7))
    np.testing.assert_array_equal(lanes.steps, [3, 7, 23, 3])
    np.testing.assert_allclose(lanes.fitness, [12, 10.5, 5.75, 12])


def test_a_nan_output_is_invalid_rather_than_never_failing(key):
    assert not CartPole().evaluate(key, Linear(weights=jnp.full((2, 4), jnp.nan))).valid


def test_the_carry_goes_from_step_to_step_and_starts_afresh_each_episode(key):
    links = [{"source": 0, "target": 1, "weight": 0.25}, {"source": 1, "target": 1, "weight": 1}]
    plain = {
        "inputs": 1,
        "outputs": 1,
        "recurrent": True,
        "nodes": [{"id": 1}],
        "connections": links,
    }
    evaluation = Walk(episodes=3).evaluate(key, ex.graph.develop(ex.graph.from_dict(plain)))
    assert (evaluation.fitness, evaluation.steps) == (2.5 + 3 + 3.5 + 4, 12)


class Dice(Walk):
    def step(self, key, state, action):
        return state, {"one": 1.0}, jax.random.normal(key), False


@pytest.mark.parametrize("common", [False, True])
def test_steps_draw_independently_and_episodes_are_common_on_request(key, common):
    task = Dice(max_steps=100, common_episodes=common).share(key)
    fitness = jax.vmap(task.evaluate)(jax.random.split(key, 1000), walkers(*[0.0] * 1000)).fitness
    assert fitness.std() == (pytest.approx(0, abs=1e-4) if common else pytest.approx(10, rel=0.1))


@pytest.mark.parametrize("count", [1, 3, 40])
def test_a_discrete_action_is_the_argmax(count):
    outputs = np.random.default_rng(0).integers(0, 3, (50, count)).astype(np.float32)
    np.testing.assert_array_equal(jax.vmap(Discrete(count=count))(outputs), outputs.argmax(1))


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda *_: (0, 1.0, 0), "must return .state, observation, reward, done"),
        (lambda *_: (jnp.zeros(2), 1.0, 0, False), "same structure and shapes"),
        (lambda *_: (0, 1.0, jnp.zeros(2), False), "one reward"),
    ],
)
def test_a_malformed_environment_is_told_why(key, step, message):
    with pytest.raises(ex.ConfigurationError, match=message):
        type("Broken", (Walk,), {"step": step})().evaluate(key, Linear(weights=jnp.ones((1, 1))))


def test_small_angle_series():
    angles = np.linspace(-1, 1, 1001, dtype=np.float32)
    np.testing.assert_allclose(
        sin_cos(jnp.array(angles)), (np.sin(angles), np.cos(angles)), atol=2e-7
    )


def test_cartpole_equals_gymnasium_step_by_step(key):
    reference, rng, step = (
        gymnasium.make("CartPole-v1"),
        np.random.default_rng(0),
        jax.jit(CartPole().step),
    )
    for seed in range(20):
        observation, ended = reference.reset(seed=seed)[0], False
        while not ended:
            action = int(rng.integers(2))
            _, ours, reward, done = step(key, tuple(observation), action)
            observation, expected_reward, ended, *_ = reference.step(action)
            np.testing.assert_allclose(ours, observation, atol=1e-6)
            assert (reward, done) == (expected_reward, ended)


@pytest.mark.slow
def test_neat_solves_cartpole_and_the_policy_works_in_gymnasium(key):
    task = CartPole()
    result = ex.run(ex.NEAT(), task, key, generations=200, target=task.target)
    assert result.best.fitness == 500
    reference, policy, steps = (
        gymnasium.make("CartPole-v1"),
        ex.graph.to_dict(result.best.genome),
        0,
    )
    for seed in range(10):
        observation, ends = reference.reset(seed=seed)[0], [False]
        while not any(ends):
            action = graphs.evaluate(policy, [observation])[0].argmax()
            observation, _, *ends, _ = reference.step(action)
            steps += 1
    assert steps / 10 >= 475
