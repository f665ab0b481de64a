"""Parity, `Supervised`, and the user's own function."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import evojax_elm as ex
from evojax_elm.tasks import XOR, Parity, Supervised, maximize, minimize
from tests.support.toys import Linear, sphere


class Table(ex.Network):
    outputs: jax.Array

    def step(self, carry, x):
        return carry, self.outputs[(x @ 2 ** jnp.arange(len(x))).astype(int), None]


@pytest.mark.parametrize("task", [XOR(), Parity(bits=3)])
def test_parity_reaches_its_target_exactly_when_solved(key, task):
    odd = np.array([number.bit_count() % 2 for number in range(2**task.bits)])
    outputs = np.abs(
        odd - np.random.default_rng(0).choice([0, 0.1, 0.499, 0.5, 1], (3000, len(odd)))
    )
    fitness = jax.vmap(task.evaluate, (None, 0))(key, Table(outputs=jnp.array(outputs))).fitness
    solved = (np.abs(outputs - odd) < 0.5).all(1)
    assert 0 < solved.sum() < len(solved)
    np.testing.assert_array_equal(fitness >= task.target, solved)


@pytest.mark.parametrize("loss", ["mse", "mae", "cross_entropy"])
def test_supervised_losses(key, loss):
    rng = np.random.default_rng(0)
    inputs, weights, labels = rng.normal(size=(21, 4)), rng.normal(size=(3, 4)), np.arange(21) % 3
    outputs, targets = inputs @ weights.T, rng.normal(size=(21, 3))
    expected = {
        "mse": np.mean((outputs - targets) ** 2),
        "mae": np.mean(np.abs(outputs - targets)),
        "cross_entropy": np.mean(np.log(np.exp(outputs).sum(1)) - outputs[np.arange(21), labels]),
    }
    task = Supervised(
        inputs=inputs, targets=labels if loss == "cross_entropy" else targets, loss=loss
    )
    assert (task.spec.inputs, task.spec.outputs) == (4, 3)
    assert task.evaluate(key, Linear(weights=weights)).fitness == pytest.approx(
        -expected[loss], 1e-5
    )


def test_a_flat_column_is_one_value_a_row(key):
    task = Supervised(inputs=[1, 2, 3], targets=[2, 4, 6])
    assert task.evaluate(key, Linear(weights=jnp.array([[2.0]]))).fitness == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"targets": [1, 2]}, "3 rows of inputs and 2 of targets"),
        ({"inputs": [[1], [2, 3], [4]]}, "rows of equal length"),
        ({"inputs": [1, np.nan, 3]}, "not finite in row 1"),
        ({"inputs": []}, "at least one row"),
        ({"targets": [0, 0.5, 1], "loss": "cross_entropy"}, "class number"),
        ({"targets": [0, -1, 1], "loss": "cross_entropy"}, "class number"),
    ],
)
def test_bad_data_is_refused(options, message):
    with pytest.raises(ex.ConfigurationError, match=message):
        Supervised(**{"inputs": [1, 2, 3], "targets": [1, 2, 3]} | options)


@pytest.mark.slow
def test_neat_fits_a_curve_and_other_data_compiles_nothing(key, compilations):
    x = np.linspace(-2, 2, 40)
    result = ex.run(
        ex.NEAT(), Supervised(inputs=x, targets=x**2), key, generations=1000, target=-0.02
    )
    assert np.mean((result.best.phenotype(x[:, None])[:, 0] - x**2) ** 2) <= 0.0201
    ex.run(ex.NEAT(), Supervised(inputs=x, targets=x), key, generations=1)
    with compilations() as compiled:
        ex.run(ex.NEAT(), Supervised(inputs=-x, targets=np.sin(x)), key, generations=2)
    assert compiled == []


def test_maximize_and_minimize(key):
    x = jnp.array([1.0, 2.0])
    assert maximize(sphere, shape=2).evaluate(key, x).fitness == 5
    assert minimize(sphere, shape=(2,), bounds=(-3, 3)).evaluate(key, x).fitness == -5
    described = minimize(lambda x: (sphere(x), x), shape=2, descriptor_bounds=([0, 0], [4, 4]))
    np.testing.assert_array_equal(described.evaluate(key, x).descriptor, x)


def test_a_function_must_say_what_it_takes_and_return_what_it_promised(key):
    for options in ({}, {"inputs": 2}, {"shape": 2, "inputs": 2, "outputs": 1}):
        with pytest.raises(ex.ConfigurationError, match="say what the function takes"):
            maximize(sphere, **options)
    with pytest.raises(ex.ConfigurationError, match=r"\(value, descriptor\)"):
        maximize(sphere, shape=2, descriptor_bounds=(0, 1)).evaluate(key, jnp.ones(2))
