import jax.numpy as jnp
import numpy as np
import pytest

from evojax_elm.core.batches import equal_parts, in_whole_vectors, map_in_batches
from evojax_elm.core.lanes import on_cpu


def test_equal_parts_hold_everyone_within_their_limits():
    for count, most in np.random.default_rng(0).integers(1, (2000, 40), (300, 2)).tolist():
        largest = -(-count // most) + count % 7
        size, starts = equal_parts(count, most, largest)
        assert size <= largest and len(starts) <= most
        taken = (starts[:, None] + np.arange(size)).ravel()
        assert taken.max() == count - 1 and starts.min() == 0
        assert len(np.unique(taken)) == count and len(taken) - count < size


@pytest.mark.parametrize(
    ("count", "batch_size"), [(10, 1), (10, 3), (10, 5), (11, 10), (5, 9), (13, 4)]
)
def test_map_in_batches_covers_every_item_within_the_limit(count, batch_size):
    def double(batch):
        assert len(batch) <= batch_size
        return 2 * batch

    items = jnp.arange(count)
    np.testing.assert_array_equal(map_in_batches(double, items, batch_size), 2 * items)


@pytest.mark.parametrize(
    ("count", "batch_size", "lanes"), [(13, 256, 16), (17, 256, 17), (21, 256, 32), (21, 30, 21)]
)
def test_padding_to_whole_vectors_changes_no_result(count, batch_size, lanes):
    items = np.arange(count)
    doubled, seen = in_whole_vectors(lambda x: (2 * x, np.full_like(x, len(x))), items, batch_size)
    np.testing.assert_array_equal(doubled, 2 * items)
    assert seen[0] == (lanes if on_cpu() else count)
