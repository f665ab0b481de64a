import jax
import jax.numpy as jnp
import numpy as np
import pytest

import evojax_elm as ex
from evojax_elm.core.evaluation import mean_fitness


def test_whatever_is_not_finite_is_invalid_and_ranks_last():
    evaluation = ex.Evaluation(
        fitness=np.array([-1e30, np.nan, np.inf, 2, 3]),
        descriptor=np.array([[1, 1], [1, 1], [1, 1], [1, np.nan], [1, 1]]),
        valid=np.array([True, True, True, True, False]),
    )
    np.testing.assert_array_equal(evaluation.valid, [True, False, False, False, False])
    np.testing.assert_allclose(evaluation.fitness, [-1e30, *[-np.inf] * 4])
    assert np.isfinite(evaluation.descriptor).all()


def test_descriptors_must_match_the_fitness():
    with pytest.raises(ex.ConfigurationError, match="one descriptor vector for each"):
        ex.Evaluation(fitness=np.zeros(3), descriptor=np.zeros((2, 2)))


@pytest.mark.parametrize("count", [3, 7, 41, 144, 1000])
def test_the_mean_of_equal_scores_is_that_score(count):
    values = jnp.array([500, 0.1, -85.3])
    np.testing.assert_array_equal(jax.jit(mean_fitness)(jnp.tile(values[:, None], count)), values)
