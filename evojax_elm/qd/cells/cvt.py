"""Cells around evenly spread centroids."""

import functools
from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.core.settings import Count, Size
from evojax_elm.core.struct import static
from evojax_elm.qd.cells.grid import coordinates, flat_index
from evojax_elm.qd.cells.nearest import corrected, nearest, nearest_of
from evojax_elm.qd.cells.protocol import Cells

# For each number of dimensions that an index serves: buckets a centroid, and shortlist length.
_INDEX = {1: (2, 4), 2: (2, 8), 3: (4, 16), 4: (8, 48)}
_SAMPLES_A_CELL, _ITERATIONS, _MOST_TREE_DIMS = 10, 8, 8


class CVT(Cells):
    """A centroidal Voronoi tessellation: any number of cells, in any number of dimensions.

    A descriptor belongs to the nearest centroid, with each axis measured as a share of its range.
    Up to four dimensions, a grid of shortlists finds it at a cost that no cell count changes.

    Attributes:
        seed: For the centroids. They do not depend on the run's key, so runs can be compared.
    """

    num_cells: Size = static(1024)
    seed: Count = static(0)
    _centroids: Any = None
    _shortlists: Any = None  # [*buckets, length], the centroids nearest each bucket's centre
    _radii: Any = None  # [buckets], how far from that centre the nearest other one lies

    @property
    def count(self) -> int:
        return self.num_cells

    @property
    def centroids(self) -> Array:
        """Of an archive's cells: [cells, dims] positions, from 0 to 1."""
        return self._centroids

    def built(self, dims: int) -> Self:
        centroids = _centroids(self.num_cells, dims, self.seed)
        cells = self._with(_centroids=jnp.asarray(centroids, float))
        if dims not in _INDEX or self.num_cells <= _INDEX[dims][1]:
            return cells
        shortlists, radii = _index(centroids, *_INDEX[dims])
        return cells._with(
            _shortlists=jnp.asarray(shortlists, jnp.int32), _radii=jnp.asarray(radii, float)
        )

    def locate(self, positions: Array, valid: Array) -> tuple[Array, Self]:
        if self._shortlists is None:
            return nearest(self._centroids, self.num_cells, positions)[0], self
        *shape, length = self._shortlists.shape
        place = coordinates(positions, tuple(shape))
        bucket = flat_index(place, tuple(shape))
        shortlist = self._shortlists.reshape(-1, length)[bucket]
        found, gap = nearest_of(self._centroids, shortlist, positions)
        # By the triangle inequality, no centroid off the list is nearer than this.
        margin = self._radii[bucket] - jnp.linalg.norm(positions - (place + 0.5) / shape[0], axis=1)
        unsure = valid & (jnp.sqrt(gap) + 1e-6 >= margin)
        return corrected(self._centroids, positions, found, unsure), self


@functools.lru_cache(maxsize=4)
def _centroids(count: int, dims: int, seed: int) -> np.ndarray:
    """Lloyd's algorithm on low-discrepancy samples, which need far fewer than random ones."""
    from scipy.stats import qmc

    samples = qmc.Sobol(dims, rng=seed).random_base2(int(np.ceil(np.log2(_SAMPLES_A_CELL * count))))
    centroids = samples[:count].copy()
    for _ in range(_ITERATIONS):
        cell = _assigned(samples, centroids)
        sizes = np.bincount(cell, minlength=count)[:, None]
        totals = np.stack([np.bincount(cell, axis, count) for axis in samples.T], 1)
        centroids = np.where(sizes > 0, totals / np.maximum(sizes, 1), centroids)
    return centroids.astype(np.float32)


def _assigned(samples: np.ndarray, centroids: np.ndarray) -> np.ndarray:
    from scipy import cluster, spatial

    if samples.shape[1] <= _MOST_TREE_DIMS:
        return spatial.KDTree(centroids).query(samples, workers=-1)[1]
    parts = np.array_split(samples.astype(np.float32), -(-len(samples) * len(centroids) // 2**20))
    return np.concatenate(
        [cluster.vq.vq(part, np.float32(centroids))[0] for part in parts if len(part)]
    )


def _index(centroids: np.ndarray, density: int, length: int) -> tuple[np.ndarray, np.ndarray]:
    from scipy import spatial

    count, dims = centroids.shape
    shape = (int(np.ceil((density * count) ** (1 / dims))),) * dims
    centres = (np.indices(shape).reshape(dims, -1).T + 0.5) / shape[0]
    distances, nearest = spatial.KDTree(centroids).query(centres, length + 1, workers=-1)
    return nearest[:, :length].reshape(*shape, length), distances[:, length]
