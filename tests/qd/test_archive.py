import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial import KDTree, distance

import evojax_elm as ex
from evojax_elm.qd import Archive, Cells
from tests.support.toys import assert_trees_equal

GENOME = {"id": jnp.int32(0), "twice": (jnp.zeros(2),)}
insert = jax.jit(Archive.insert)


def empty(cells, dims=2, **more):
    bounds = np.full(dims, -1), np.full(dims, 3)
    return Archive.empty(cells, ex.VectorSpec(shape=(1,), descriptor_bounds=bounds, **more), GENOME)


def batch(fitness, descriptors, first=0):
    ids = first + np.arange(len(fitness), dtype=np.int32)
    genomes = {"id": ids, "twice": (np.stack([2.0 * ids] * 2, 1),)}
    return genomes, ex.Evaluation(fitness=np.array(fitness), descriptor=np.array(descriptors))


class Rings(Cells):
    """A user's own: by distance from the middle."""

    count = 5

    def locate(self, positions, valid):
        return jnp.minimum(10 * jnp.linalg.norm(positions - 0.5, axis=1), 4).astype(int), self


def plain_cell(archive, descriptor):
    cells, position = archive.cells, np.clip((descriptor + 1) / 4, 0, 1)
    if isinstance(cells, ex.Grid):
        place = np.minimum((position * cells.shape).astype(int), np.array(cells.shape) - 1)
        return np.ravel_multi_index(place, cells.shape)
    if isinstance(cells, ex.CVT):
        return np.linalg.norm(np.asarray(cells.centroids) - position, axis=1).argmin()
    return min(int(10 * np.linalg.norm(position - 0.5)), 4)


@pytest.mark.parametrize(
    ("cells", "dims"),
    [
        (ex.Grid(shape=(7,)), 1),
        (ex.Grid(shape=(5, 9)), 2),
        (ex.Grid(shape=(3, 4, 5)), 3),
        (ex.CVT(num_cells=60), 2),
        (ex.CVT(num_cells=300), 6),
        (Rings(), 2),
    ],
)
def test_a_batch_equals_one_at_a_time_under_ties_and_nans(cells, dims):
    archive, rng, elites = empty(cells, dims, qd_offset=-5), np.random.default_rng(0), {}
    for first in range(0, 600, 100):
        fitness = rng.choice([-3, -1, 0, 2, first / 100, np.nan, np.inf, -np.inf], 100)
        descriptors = rng.uniform(-1.5, 3.5, (100, dims)).astype(np.float32)
        descriptors[rng.random((100, dims)) < 0.03] = np.nan
        archive, _ = insert(archive, *batch(fitness, descriptors, first))
        for number, (value, descriptor) in enumerate(zip(fitness, descriptors, strict=True), first):
            if np.isfinite(value) and np.isfinite(descriptor).all():
                cell = plain_cell(archive, descriptor)
                if cell not in elites or value > elites[cell][0]:
                    elites[cell] = value, descriptor, number

        occupied = sorted(elites)
        values, places, ids = (np.array([elites[cell][i] for cell in occupied]) for i in range(3))
        stored = archive.elite(np.flatnonzero(archive.occupied))
        assert_trees_equal((stored.cell, stored.fitness), (np.array(occupied), values))
        assert_trees_equal((stored.descriptor, stored.genome["id"]), (places, ids))
        np.testing.assert_array_equal(stored.genome["twice"][0].T, [2 * ids] * 2)
        assert archive.coverage == pytest.approx(len(elites) / cells.count)
        assert archive.qd_score == pytest.approx(np.sum(values + 5))
        drawn = archive.draw((jnp.arange(len(elites)) + 0.5) / len(elites)).cell
        assert sorted(drawn.tolist()) == occupied


@pytest.mark.parametrize("cells", [ex.Grid(shape=(4, 4)), ex.CVT(num_cells=16), ex.Unstructured()])
def test_invalid_candidates_neither_occupy_nor_block(cells):
    nothing = batch([np.nan, 1, np.inf, 1], [[0, 0], [np.nan, 0], [1, 1], [0, np.inf]])
    fresh = empty(cells)
    assert_trees_equal(insert(fresh, *nothing)[0], fresh)
    archive, placed = insert(fresh, *batch([np.nan, -3e38, np.nan, -3e38], [[0, 0]] * 4))
    assert archive.size == 1 and archive.nearest([0, 0]).genome["id"] == 1
    assert placed.is_new.tolist() == [False, True, False, True]


@pytest.mark.parametrize("dims", [1, 2, 3, 4, 5, 40])
@pytest.mark.usefixtures("either_device")
def test_cvt_finds_exactly_the_nearest_centroid(dims):
    cells = ex.CVT(num_cells=700).built(dims)
    positions = np.random.default_rng(0).uniform(-0.1, 1.1, (3000, dims)).clip(0, 1)
    tree = KDTree(np.asarray(cells.centroids))
    # Shortlists that prove nothing must fall back on a full search.
    blind = (
        []
        if dims > 4
        else [cells.replace(_radii=0 * cells._radii, _shortlists=0 * cells._shortlists)]
    )
    for each in (cells, *blind):
        found, _ = jax.jit(ex.CVT.locate)(each, positions, np.ones(3000, bool))
        gaps = np.linalg.norm(tree.data[found] - positions, axis=1)
        np.testing.assert_allclose(gaps, tree.query(positions)[0], atol=1e-6)


def test_cvt_centroids_are_seeded_even_and_part_of_the_state(key):
    task = ex.tasks.FunctionOptim()
    first, again, other = (
        ex.MAPElites(cells=ex.CVT(num_cells=200, seed=seed)).init(key, task.spec)
        for seed, key in ((0, key), (0, jax.random.key(1)), (1, key))
    )
    centroids = np.asarray(first.archive.cells.centroids)
    np.testing.assert_array_equal(centroids, again.archive.cells.centroids)
    assert not np.allclose(centroids, other.archive.cells.centroids)
    assert any(leaf is first.archive.cells.centroids for leaf in jax.tree.leaves(first))
    shares = np.bincount(KDTree(centroids).query(np.random.default_rng(0).random((10**5, 2)))[1])
    assert shares.std() / shares.mean() < 0.25  # Random centroids give 0.55.


@pytest.mark.parametrize("dims", [1, 2, 3, 6])
@pytest.mark.parametrize("capacity", [4, 3000])
def test_unstructured_cells_keep_their_distance_and_their_best(dims, capacity):
    reach = 0.1 * dims
    archive, rng = (
        empty(ex.Unstructured(capacity=capacity, distance=reach), dims),
        np.random.default_rng(0),
    )
    elites = {}
    for _ in range(5):
        fitness, positions = rng.normal(size=80).astype(np.float32), rng.random((80, dims))
        archive, placed = insert(archive, *batch(fitness, 4 * positions - 1))
        anchors = np.asarray(archive.cells._anchors)[: archive.size]
        gaps, nearest = KDTree(anchors).query(positions)
        np.testing.assert_array_equal(placed.cell, nearest)
        assert distance.pdist(anchors).min() > reach
        assert gaps.max() <= reach or archive.size == capacity
        for cell, value in zip(nearest, fitness, strict=True):
            elites[cell] = max(elites.get(cell, -np.inf), value)
    np.testing.assert_array_equal(
        archive.fitness[: archive.size], [elites[i] for i in sorted(elites)]
    )


def test_the_table_and_the_nearest_elite():
    fresh = empty(ex.Grid(shape=(4, 4)))
    archive, _ = insert(fresh, *batch([1, 5, 3], [[-1, -1], [2.5, 0.5], [9, 9]]))
    assert {name: column.tolist() for name, column in archive.table().items()} == {
        "cell": [13, 15, 0],
        "fitness": [5, 3, 1],
        "descriptor_0": [2.5, 9, -1],
        "descriptor_1": [0.5, 9, -1],
    }
    # Empty cells hold zeros, which are nearer still.
    assert archive.nearest([0, 0]).genome["id"] == 0 and archive.nearest([3, 3]).fitness == 5
    with pytest.raises(ex.ConfigurationError, match="the archive is empty"):
        fresh.nearest([0, 0])
    with pytest.raises(ex.ConfigurationError, match=r"shape \(3,\)"):
        archive.nearest([0, 0, 0])


@pytest.mark.parametrize("kind", [ex.MAPElites, ex.CMAMAE])
@pytest.mark.slow_except("MAPElites")
def test_a_generation_needs_no_room_that_grows_with_batch_times_cells(kind, key):
    algorithm, task = (
        kind(cells=ex.CVT(num_cells=5000), population_size=1080),
        ex.tasks.FunctionOptim(ndim=6),
    )
    state = ex.init(algorithm, task, key)
    used = jax.jit(ex.step).lower(algorithm, task, key, state).compile().memory_analysis()
    assert used.temp_size_in_bytes < 4 * 5000 * 1080 / 4
