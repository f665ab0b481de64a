import jax
import jax.numpy as jnp
import pytest

import evojax_elm as ex
from tests.support.toys import Linear


def by_hand(environment, task, network, key):
    """The return of the same episode, in a Python loop over the environment itself."""
    state, step, total = task.reset(key)[0], jax.jit(environment.step), 0.0
    for _ in range(task.max_steps):
        state = step(state, jnp.clip(network(state.obs), -1, 1))
        total += state.reward
        if state.done:
            break
    return float(total)


def check(environment, task, key):
    network = Linear(weights=0.3 * jnp.ones((task.spec.outputs, task.spec.inputs)))
    episode = jax.jit(lambda: task.rollout(key, network, task.reset(key), task.max_steps))()
    assert episode.reward == pytest.approx(by_hand(environment, task, network, key), rel=1e-3)


def test_brax(key):
    environments = pytest.importorskip("brax.envs", reason="needs the brax extra")
    task = ex.tasks.Brax(name="inverted_pendulum", max_steps=40)
    check(environments.get_environment("inverted_pendulum"), task, key)
    with pytest.raises(ex.ConfigurationError, match="did you mean 'hopper'"):
        ex.tasks.Brax(name="Hoper")


def test_playground(key):
    playground = pytest.importorskip("mujoco_playground", reason="needs the playground extra")
    environment = playground.registry.load("CartpoleBalance", config_overrides={"impl": "jax"})
    assert ex.tasks.Playground(name="CartpoleBalance").max_steps == 1000
    check(environment, ex.tasks.Playground(environment=environment, max_steps=40), key)
