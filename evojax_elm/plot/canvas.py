"""Figures that need no screen, and leave Matplotlib's global state alone."""

import math
from typing import Any

from evojax_elm.core.extras import require


def panels(count: int, columns: int, size: tuple[float, float], **shared: Any) -> tuple[Any, list]:
    """A figure with `count` axes of this size in inches, in rows of at most `columns`."""
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = require("matplotlib.figure", "plot").Figure(
        (size[0] * columns, size[1] * rows), layout="constrained"
    )
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for unused in axes[count:]:
        unused.remove()
    return figure, axes[:count]
