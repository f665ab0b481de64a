import jax
import numpy as np
import pytest

from evojax_elm.core.ranks import places


@pytest.mark.parametrize("x64", [False, True])
@pytest.mark.parametrize("size", [7, 300, 9000])
@pytest.mark.usefixtures("either_device")
def test_places_count_the_fitter_and_the_equal(size, x64):
    rng, limits = np.random.default_rng(size), np.finfo(np.float32)
    awkward = [-np.inf, -0.0, 0.0, limits.min, limits.max, limits.tiny, -limits.tiny]
    fitness = rng.choice([*awkward, *rng.normal(size=size // 2)], size).astype(np.float32)
    with jax.enable_x64(x64):
        first, end = jax.jit(places)(fitness.astype(float))
    np.testing.assert_array_equal(first, (fitness[:, None] > fitness).sum(0))
    np.testing.assert_array_equal(end, (fitness[:, None] >= fitness).sum(0))
