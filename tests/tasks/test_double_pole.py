import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import evojax_elm as ex
from evojax_elm.tasks import DoublePole
from evojax_elm.tasks.double_pole import Poles
from tests.support.toys import Linear

MASS, LENGTH = np.array([0.1, 0.01]), np.array([0.5, 0.05])
START = np.array([[0, 0, 0.07, 0, 0, 0]])
SCALE = np.array([4.8, 2, 0.52, 2, 0.52, 2])


def advance(state, force):
    """Wieland's equations in float64, for states along the first axis."""

    def rates(state):
        angle, spin = state[:, 2::2], state[:, 3::2]
        h = 2e-6 * spin / (MASS * LENGTH) - 9.8 * np.sin(angle)
        push = MASS * LENGTH * spin**2 * np.sin(angle) + 0.75 * MASS * h * np.cos(angle)
        cart = (force + push.sum(1)) / (1 + np.sum(MASS * (1 - 0.75 * np.cos(angle) ** 2), 1))
        poles = -0.75 * (cart[:, None] * np.cos(angle) + h) / LENGTH
        return np.stack([state[:, 1], cart, spin[:, 0], poles[:, 0], spin[:, 1], poles[:, 1]], 1)

    for _ in range(2):
        a = rates(state)
        b = rates(state + 0.005 * a)
        c = rates(state + 0.005 * b)
        state = state + 0.01 / 6 * (a + 2 * b + 2 * c + rates(state + 0.01 * c))
    return state


def simulate(network, state, steps, seen):
    """How many steps each start is balanced for, and the states passed through."""
    act = jax.jit(jax.vmap(network.step))
    carry = jax.vmap(lambda _: network.initial_carry())(state)
    standing, balanced, states = np.ones(len(state), bool), 0, []
    while standing.any() and len(states) < steps:
        carry, outputs = act(carry, (state / SCALE)[:, seen])
        force = 10 * np.clip(np.asarray(outputs)[:, 0], -1, 1)
        state = np.where(standing[:, None], advance(state, force), state)
        standing &= (np.abs(state[:, ::2]) <= [2.4, np.radians(36), np.radians(36)]).all(1)
        balanced += standing
        states.append(state)
    return balanced, np.array(states)


def test_a_step_equals_the_equations(key):
    rng = np.random.default_rng(0)
    states, forces = (
        rng.uniform(-0.6, 0.6, (200, 6)) * [1, 3, 1, 3, 1, 8],
        rng.uniform(-10, 10, 200),
    )
    ours, observation, *_ = jax.vmap(DoublePole().step, (None, 0, 0))(key, Poles(*states.T), forces)
    np.testing.assert_allclose(np.transpose(ours), advance(states, forces), atol=1e-5)
    np.testing.assert_allclose(
        np.transpose(observation), advance(states, forces) / SCALE, atol=1e-5
    )


def test_a_short_episode_without_velocities_earns_only_its_length(key):
    network = Linear(weights=jnp.zeros((1, 3)))
    (balanced,), _ = simulate(network, START, 1000, slice(None, None, 2))
    assert 0 < balanced < 100
    fitness = DoublePole(velocities=False).evaluate(key, network).fitness
    assert fitness == pytest.approx(0.1 * balanced / 1000)


@pytest.mark.slow
def test_neat_balances_with_velocities(key):
    task = DoublePole()
    result = ex.run(ex.NEAT(), task, key, generations=200, target=task.target)
    assert result.best.fitness == 100_000
    assert simulate(result.best.phenotype, START, 3000, slice(None))[0] == 3000


@pytest.mark.slow
def test_neat_balances_without_velocities_and_generalises(key):
    task, seen = DoublePole(velocities=False), slice(None, None, 2)
    result = ex.run(ex.NEAT(), task, key, generations=1000, target=task.target)
    assert result.stop == "target"

    (balanced,), states = simulate(result.best.phenotype, START, 1000, seen)
    expected = 0.1 + 0.9 * 0.75 / max(np.abs(states[-100:, 0, :4]).sum(), 0.01)
    assert balanced == 1000
    assert task.evaluate(key, result.best.phenotype).fitness == pytest.approx(expected, rel=0.02)

    fractions = np.array(list(itertools.product([0.05, 0.25, 0.5, 0.75, 0.95], repeat=4)))
    starts = (2 * fractions - 1) * [2.16, 1.35, np.radians(3.6), np.radians(8.6)]
    balanced, _ = simulate(result.best.phenotype, np.pad(starts, ((0, 0), (0, 2))), 1000, seen)
    assert np.sum(balanced == 1000) == pytest.approx(result.best.fitness, abs=5)
