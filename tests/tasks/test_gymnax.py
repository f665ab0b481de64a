import jax
import jax.numpy as jnp
import numpy as np
import pytest

import evojax_elm as ex
from evojax_elm.tasks import Gymnax
from tests.support.toys import Linear

gymnax = pytest.importorskip("gymnax", reason="needs the gymnax extra")


@pytest.mark.parametrize("name", ["CartPole-v1", "Acrobot-v1", "Pendulum-v1"])
def test_a_rollout_equals_gymnaxs_own_loop(key, name):
    task, (environment, params) = Gymnax(name=name, max_steps=40), gymnax.make(name)
    weights = 0.3 * jax.random.normal(key, (task.spec.outputs, task.spec.inputs))
    observation, state = environment.reset(key, params)
    episode = task.rollout(key, Linear(weights=weights), (state, observation), 40)

    total = 0
    for _ in range(40):
        outputs = weights @ observation
        action = 2 * jnp.clip(outputs, -1, 1) if name == "Pendulum-v1" else outputs.argmax()
        observation, state, reward, ended, *_ = environment.step(key, state, action, params)
        total += reward
        if ended:
            break
    assert episode.reward == pytest.approx(float(total), rel=1e-4)


# MNISTBandit downloads its data when it is made.
@pytest.mark.parametrize("name", sorted(set(gymnax.registered_envs) - {"MNISTBandit-bsuite"}))
@pytest.mark.slow
def test_every_environment_runs_for_a_population(key, name):
    task = Gymnax(name=name, max_steps=5)
    networks = Linear(weights=jax.random.normal(key, (2, task.spec.outputs, task.spec.inputs)))
    evaluation = jax.jit(jax.vmap(Gymnax.evaluate, (None, None, 0)))(task, key, networks)
    assert evaluation.valid.all()
    assert 1 <= evaluation.steps.min() <= evaluation.steps.max() <= 5


def test_parameters_can_be_changed():
    task = Gymnax(name="Pendulum-v1", params={"max_torque": 5.0, "max_steps_in_episode": 7})
    assert task.max_steps == 7
    np.testing.assert_array_equal(task.actions(jnp.ones(1)), [5])


def test_wrong_names_get_a_suggestion():
    with pytest.raises(ex.ConfigurationError, match="did you mean 'CartPole-v1'"):
        Gymnax(name="cartpole")
    with pytest.raises(ex.ConfigurationError, match="did you mean 'gravity'"):
        Gymnax(name="CartPole-v1", params={"gravty": 1})


def test_it_conforms():
    ex.check_task(Gymnax(name="MountainCarContinuous-v0", max_steps=20))
