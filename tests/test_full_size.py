"""XLA takes other kernels for large arrays, and has got some wrong. So: whole populations, as the
drivers evaluate them, against single individuals computed one operation at a time."""

import jax
import numpy as np
import pytest

import evojax_elm as ex
from tests.support.modules import Plain

RNG = np.random.default_rng(0)


def table(rows, features, outputs):
    inputs, targets = RNG.normal(size=(rows, features)), RNG.normal(size=(rows, outputs))
    return ex.tasks.Supervised(inputs=inputs, targets=targets)


CASES = {
    "low rank, square": (
        ex.LowRankES(population_size=256, encoding=ex.MLP(hidden=64)),
        table(64, 64, 10),
    ),
    "low rank, Flax": (
        ex.LowRankES(rank=2, encoding=ex.Flax(module=Plain([128, 128, 3]))),
        table(100, 30, 3),
    ),
    "dense": (ex.OpenES(population_size=256, encoding=ex.MLP(hidden=64)), table(64, 64, 10)),
    "sphere": (ex.CMAMAE(), ex.tasks.ProjectedSphere()),
    "arm": (ex.MAPElites(), ex.tasks.PlanarArm()),
    "image": (ex.MAPElites(), ex.tasks.ImageOptim(block_size=16)),
    "Gallagher": (ex.LMMAES(population_size=256), ex.tasks.BBOB(function=21, dims=64)),
}


@pytest.mark.parametrize(("algorithm", "task"), CASES.values(), ids=CASES)
def test_a_population_scores_as_its_individuals_do(algorithm, task, key):
    candidates, state = algorithm.ask(key, algorithm.init(key, task.spec))

    @jax.jit
    def together(task, state, candidates):
        return jax.vmap(lambda one: task.evaluate(key, algorithm.develop(state, one)))(candidates)

    everyone = together(task, state, candidates)
    for index in (2, 3, 77, -1):
        genome = algorithm.genome(state, jax.tree.map(lambda x, i=index: x[i], candidates))
        alone = task.evaluate(key, algorithm.phenotype(state, genome))
        np.testing.assert_allclose(everyone.fitness[index], alone.fitness, rtol=1e-4)
        if alone.descriptor is not None:
            np.testing.assert_allclose(everyone.descriptor[index], alone.descriptor, 1e-4, 1e-4)
