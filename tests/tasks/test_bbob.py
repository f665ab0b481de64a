import cocoex
import jax
import numpy as np
import pytest

import evojax_elm as ex


@jax.jit
def gaps(task, points):
    return jax.vmap(lambda x: -task.evaluate(None, x).fitness)(points)


@pytest.mark.parametrize("function", range(1, 25))
@pytest.mark.parametrize("dims", [10, *(pytest.param(n, marks=pytest.mark.slow) for n in (2, 40))])
def test_equals_coco(function, dims):
    rng = np.random.default_rng(function)
    for instance in (1, 7):
        problem = cocoex.BareProblem("bbob", function, dims, instance)
        with jax.enable_x64():
            task = ex.tasks.BBOB(function=function, dims=dims, instance=instance)
            near = task.optimum + rng.normal(size=(8, dims)) * 10.0 ** -np.arange(8)[:, None]
            points = np.concatenate([rng.uniform(-6, 6, (12, dims)), near])
            values = np.asarray(gaps(task, points))
        assert task.optimal_value == pytest.approx(problem.best_value())
        expected = np.array([problem(x) for x in points]) - problem.best_value()
        np.testing.assert_allclose(values, expected, rtol=1e-6, atol=1e-10)


@pytest.mark.parametrize("function", range(1, 25))
@pytest.mark.slow
def test_float32_resolves_the_optimum(function):
    task = ex.tasks.BBOB(function=function, dims=5)
    steps = np.random.default_rng(0).normal(size=(20, 5)) * np.logspace(-3, 0, 20)[:, None]
    points = np.concatenate([task.optimum[None], task.optimum + steps]).astype(np.float32)
    problem = cocoex.BareProblem("bbob", function, 5, 1)
    expected = np.array([problem(x.astype(float)) for x in points]) - problem.best_value()
    values = gaps(task, points)
    assert values[0] == 0
    np.testing.assert_allclose(values[1:], expected[1:], rtol=0.01)


@pytest.mark.slow
def test_conforms_and_another_instance_compiles_nothing(key, compilations):
    ex.check_task(ex.tasks.BBOB(function=21))
    first = ex.run(ex.CMAES(), ex.tasks.BBOB(function=10, instance=1), key, generations=2)
    with compilations() as compiled:
        second = ex.run(ex.CMAES(), ex.tasks.BBOB(function=10, instance=2), key, generations=2)
    assert not compiled and first.best.fitness != second.best.fitness
