import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import evojax_elm as ex
from evojax_elm.core.trigonometry import with_fast_sines

TASKS = {
    "Pendulum-v1": (ex.tasks.Pendulum(), lambda seen: [np.sign(seen[2]) * 3]),
    "Acrobot-v1": (ex.tasks.Acrobot(), lambda seen: 2 * int(seen[5] > 0)),
    "MountainCarContinuous-v0": (ex.tasks.MountainCarContinuous(), lambda seen: [np.sign(seen[1])]),
}


@pytest.mark.parametrize("name", TASKS)
def test_each_step_equals_gymnasiums(name, key):
    """Actions mostly pump energy in, so that limits, walls and goals are all met."""
    task, pump = TASKS[name]
    environment, step, rng = (
        gymnasium.make(name),
        jax.jit(task._fast_step),
        np.random.default_rng(0),
    )
    environment.action_space.seed(0)
    assert task.max_steps == environment.spec.max_episode_steps
    assert task.target == environment.spec.reward_threshold
    seen, endings = environment.reset(seed=0)[0], 0
    for _ in range(1500):
        state = np.array(environment.unwrapped.state, float)
        if name == "Pendulum-v1":
            state[0] = (state[0] + np.pi) % (2 * np.pi) - np.pi
        action = environment.action_space.sample()
        if rng.random() < 0.8 and name == "Acrobot-v1":
            action = pump(seen)
        elif rng.random() < 0.8 and name != "Acrobot-v1":
            action = np.clip(
                pump(seen), environment.action_space.low, environment.action_space.high
            )
        seen, reward, terminated, truncated, _ = environment.step(action)
        _, our_seen, our_reward, done = step(key, tuple(state), np.squeeze(action))
        np.testing.assert_allclose(our_seen, seen, atol=1e-4)
        assert our_reward == pytest.approx(reward, abs=1e-4) and done == terminated
        if terminated or truncated:
            seen, endings = environment.reset()[0], endings + terminated
    assert endings > 3 or name == "Pendulum-v1"


@pytest.mark.parametrize("name", TASKS)
def test_starts_span_what_gymnasiums_do(name, key):
    environment = gymnasium.make(name)
    theirs = np.array([environment.reset(seed=seed)[0] for seed in range(2000)])
    ours = np.stack(jax.vmap(TASKS[name][0].reset)(jax.random.split(key, 2000))[1], 1)
    for quantile in (0, 1):
        gap = np.quantile(ours, quantile, 0) - np.quantile(theirs, quantile, 0)
        assert (np.abs(gap) <= 0.02 * np.ptp(theirs, 0)).all()


def test_swing_up_obeys_the_lagrangian_of_a_cart_and_a_uniform_rod(key):
    def lagrangian(position, speed):
        angle, (velocity, spin) = position[1], speed
        # A positive angle leans the rod towards negative x.
        centre = jnp.array([velocity - 0.3 * spin * jnp.cos(angle), -0.3 * spin * jnp.sin(angle)])
        kinetic = 0.5 * velocity**2 + 0.5 * centre @ centre + 0.5 * 0.6**2 / 12 * spin**2
        return kinetic / 2 - 0.5 * 9.82 * 0.3 * jnp.cos(angle)

    for x, velocity, angle, spin, force in 2 * np.random.default_rng(0).normal(size=(10, 5)):
        position, speed = jnp.array([x, angle]), jnp.array([velocity, spin])
        coupling, inertia = jax.jacobian(jax.grad(lagrangian, 1), (0, 1))(position, speed)
        pull = jax.grad(lagrangian)(position, speed) - coupling @ speed
        expected = jnp.linalg.solve(inertia, pull + jnp.array([force - 0.1 * velocity, 0]))
        state, *_ = ex.tasks.CartPoleSwingUp().step(key, (x, velocity, angle, spin), force)
        np.testing.assert_allclose((np.array(state[1::2]) - speed) / 0.01, expected, atol=2e-3)


def test_sines_of_large_angles():
    angles = np.linspace(-1000, 1000, 100_001, dtype=np.float32)
    expected = np.sin(angles.astype(float)), np.cos(angles.astype(float))
    fast = jax.jit(lambda x: with_fast_sines(lambda x: (jnp.sin(x), jax.jit(jnp.cos)(x)), x))
    np.testing.assert_allclose(fast(angles), expected, atol=2e-7)
    assert (np.abs(fast(np.logspace(3, 38, 1000))) <= 1).all()
    assert np.isnan(fast(np.array([np.nan, np.inf]))).all()


@pytest.mark.parametrize(
    ("task", "target"),
    [
        (ex.tasks.Pendulum(), -200),
        (ex.tasks.Acrobot(), -100),
        (ex.tasks.MountainCarContinuous(), 90),
        (ex.tasks.CartPoleSwingUp(), 850),
    ],
    ids=lambda value: getattr(value, "label", ""),
)
@pytest.mark.slow
def test_conforms_and_default_settings_solve_it(task, target, key):
    ex.check_task(task)
    assert ex.run(ex.PGPE(), task, key, generations=1500, target=target).stop == "target"
