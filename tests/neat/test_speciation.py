"""Speciation of plain numbers, whose distance is easy to see."""

import jax
import jax.numpy as jnp
import numpy as np

from evojax_elm.neat import Lineage, ThresholdSpeciation


@jax.jit
def assign(speciation, points, representatives, home):
    spare = speciation.max_species - len(representatives)
    lineage = Lineage(
        home=home,
        representatives=jnp.pad(representatives, (0, spare)),
        alive=jnp.arange(speciation.max_species) < len(representatives),
    )
    return speciation.assign(
        jax.random.key(0), speciation.init(), points, lineage, lambda a, b: jnp.abs(a - b)
    )


def test_stay_home_or_join_the_nearest_or_found_a_species():
    points = np.array([0.9, 1.4, 4.9, 20.0, 20.5, 0.1] * 10)
    speciation = ThresholdSpeciation(threshold=1.0, adaptation=0)
    labels, threshold = assign(speciation, points, np.array([0, 1.5, 5]), np.zeros(60, np.int32))
    assert labels.tolist() == [0, 1, 2, 3, 3, 0] * 10
    assert threshold == 1


def test_clusters_become_species():
    rng = np.random.default_rng(0)
    cluster = rng.integers(0, 6, 500)
    points = 10 * cluster + rng.uniform(0, 1, 500)
    speciation = ThresholdSpeciation(threshold=2.0, target_species=20)
    labels, _ = assign(speciation, points, np.zeros(1), np.zeros(500, np.int32))
    assert len(set(labels.tolist())) == len(set(zip(labels.tolist(), cluster, strict=True))) == 6


def test_the_threshold_adapts_and_the_number_of_species_is_bounded():
    points, start = np.arange(100.0), (np.zeros(1), np.zeros(100, np.int32))
    labels, threshold = assign(
        ThresholdSpeciation(threshold=1e-3, target_species=32), points, *start
    )
    assert len(set(labels.tolist())) == 32 and threshold > 1e-3
    labels, threshold = assign(ThresholdSpeciation(threshold=1e6), points, *start)
    assert set(labels.tolist()) == {0} and threshold < 99


def test_a_distance_that_is_nan_still_ends():
    labels, threshold = assign(
        ThresholdSpeciation(), np.full(20, np.nan), np.zeros(1), np.zeros(20, np.int32)
    )
    assert 0 <= labels.min() <= labels.max() < 32 and np.isfinite(threshold)
