"""An archive's fitness over descriptor space."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from evojax_elm.core.extras import require
from evojax_elm.core.settings import checked
from evojax_elm.plot.canvas import panels
from evojax_elm.qd import CVT, Archive, Grid

_PIXELS, _MOST_SLICES = 600, 12


def heat_map(archive: Archive, labels: Sequence[str] | None = None) -> Any:
    """Cells in up to two dimensions, and slices along the last of three.

    Other archives show their elites as dots on the first two descriptors, the fittest on top.
    """
    archive = jax.device_get(checked("archive", Archive, archive))
    low, high = archive.bounds
    fitness = np.where(archive.occupied, archive.fitness, np.nan)
    shown = archive.fitness[archive.occupied] if archive.size else np.zeros(1)
    # A few very bad elites must not use up the colours.
    scale = require("matplotlib.colors", "plot").Normalize(np.quantile(shown, 0.01), shown.max())
    names = [*(labels or (f"descriptor {axis}" for axis in range(len(low)))), ""]
    slices = _slices(archive, fitness)
    figure, axes = panels(len(slices) or 1, 4, (5.5, 4.5) if len(slices) < 2 else (3.0, 2.7))
    extent = (low[0], high[0], *((low[1], high[1]) if len(low) > 1 else (0, 1)))

    for panel, (title, image) in zip(axes, slices, strict=False):
        colours = panel.imshow(
            image.T, norm=scale, origin="lower", extent=extent, aspect="auto", interpolation="none"
        )
        panel.set_title(title and f"{names[2]}: {title}", fontsize="medium", parse_math=False)
    if not slices:
        elites = archive.table()["cell"][::-1]
        x, y = np.c_[archive.descriptors[elites], np.full(len(elites), 0.5)].T[:2]
        size = np.clip(30_000 / len(fitness), 2, 40)
        colours = axes[0].scatter(x, y, size, fitness[elites], norm=scale, linewidths=0)
        axes[0].set(xlim=extent[:2], ylim=extent[2:])
    for panel in axes:
        panel.locator_params(nbins=5)
    if len(low) == 1:
        axes[0].set_yticks([])
    figure.supxlabel(names[0], fontsize="medium", parse_math=False)
    figure.supylabel(names[1], fontsize="medium", parse_math=False)
    figure.colorbar(colours, ax=axes, label="fitness")
    return figure


def _slices(archive: Archive, fitness: np.ndarray) -> list[tuple[str, np.ndarray]]:
    """Titled images of the cells, if they can be drawn so."""
    cells, (low, high) = archive.cells, archive.bounds
    dims = len(low)
    if isinstance(cells, Grid) and dims <= 2:
        return [("", fitness.reshape(cells.shape[0], -1))]
    if isinstance(cells, Grid) and dims == 3:
        volume, edges = (
            fitness.reshape(cells.shape),
            np.linspace(low[2], high[2], cells.shape[2] + 1),
        )
        groups = np.array_split(np.arange(cells.shape[2]), min(cells.shape[2], _MOST_SLICES))
        return [
            (
                f"{edges[one[0]]:.4g} to {edges[one[-1] + 1]:.4g}",
                np.fmax.reduce(volume[..., one], 2),
            )
            for one in groups
        ]
    if not isinstance(cells, CVT) or dims > 3:
        return []
    from scipy.spatial import KDTree

    side = _PIXELS if dims < 3 else _PIXELS // 3
    plane = (np.indices((side, side if dims > 1 else 1)).transpose(1, 2, 0) + 0.5) / side
    tree = KDTree(cells.centroids)
    if dims < 3:
        return [("", fitness[tree.query(plane[..., :dims])[1]])]
    return [
        (
            f"{low[2] + depth * (high[2] - low[2]):.4g}",
            fitness[tree.query(np.dstack([plane, np.full((side, side), depth)]))[1]],
        )
        for depth in (np.arange(8) + 0.5) / 8
    ]
