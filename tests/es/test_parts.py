import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from evojax_elm.core.random import fast_key
from evojax_elm.core.ranks import centred_ranks
from evojax_elm.es.box import Box
from evojax_elm.es.noise import Noise


@pytest.mark.parametrize("size", [2, 50, 3000])
def test_centred_ranks_share_ties_and_put_invalid_last(size):
    fitness = np.random.default_rng(0).integers(size // 2 + 1, size=size).astype(float)
    fitness[::7] = -np.inf
    expected = (stats.rankdata(fitness) - 1) / (size - 1) - 0.5
    np.testing.assert_allclose(centred_ranks(jnp.asarray(fitness)), expected, atol=1e-6)


def rows_of(noise):
    return jax.vmap(noise.row)(jnp.arange(noise.rows))


def test_overlapping_rows_are_normal_and_as_orthogonal_as_independent_ones(key):
    noise = Noise.draw(fast_key(key), 200, 20_000)
    assert noise.table.size < 200 * 20_000 / 50
    rows = np.asarray(rows_of(noise), float)
    assert stats.kstest(rows[17], "norm").pvalue > 0.01
    products = (rows @ rows.T)[np.triu_indices(200, 1)] / 20_000**0.5
    assert products.std() == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("gradient", [np.ones(5000), np.eye(5000)[0], np.sin(np.arange(5000) / 9)])
def test_overlapping_rows_estimate_a_gradient_as_well_as_independent_ones(gradient, key):
    # Plain slices of one table would all see nearly the same slope along a smooth gradient.
    def cosine(key):
        rows = rows_of(Noise.draw(key, 100, 5000))
        estimate = centred_ranks(rows @ gradient) @ rows
        return estimate @ gradient / jnp.linalg.norm(estimate) / np.linalg.norm(gradient)

    cosines = jax.lax.map(cosine, jax.random.split(fast_key(key), 40))
    independent = (3 / np.pi * 100 / 5100) ** 0.5
    assert cosines.mean() == pytest.approx(independent, rel=0.05)


@pytest.mark.parametrize(
    ("low", "high"), [(-5, 5), (1, 1.001), (0, np.inf), (-np.inf, -3), (-np.inf, np.inf), (0, 1e9)]
)
def test_a_box_maps_all_of_space_onto_itself_and_back(low, high):
    count, rng = 1000, np.random.default_rng(0)
    box = Box.of(jnp.full(count, float(low)), jnp.full(count, float(high)))
    points = jnp.asarray(rng.normal(size=count) * 10.0 ** rng.uniform(-3, 12, count))
    values = box.value(points)
    assert (values >= np.float32(low)).all() and (values <= np.float32(high)).all()
    np.testing.assert_allclose(box.value(box.point(values)), values, rtol=1e-5, atol=1e-6)
    near = np.abs(points) < 1e5 * (high - low)  # Farther out, float32 cannot tell the images apart.
    np.testing.assert_allclose(box.value(box.mirrored(points))[near], values[near], 1e-5, 1e-6)


def test_a_box_is_continuous_reaches_its_walls_and_leaves_its_inside_exact():
    points = jnp.linspace(-30, 30, 60_001)
    values = Box.of(jnp.full_like(points, -5), jnp.full_like(points, 5)).value(points)
    assert np.abs(np.diff(values)).max() < 0.00101
    assert (values.min(), values.max()) == (-5, 5)
    inside = np.abs(points) < 4.7
    np.testing.assert_array_equal(values[inside], points[inside])
