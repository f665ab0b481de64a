"""The progress bar."""

import contextlib
from collections.abc import Callable, Iterator

import numpy as np

from evojax_elm.core.progress import bar
from evojax_elm.engine.budget import Budget

Show = Callable[[int, dict[str, np.ndarray]], None]
"""Takes the generations done, and the latest rows of the history."""


@contextlib.contextmanager
def progress_bar(enabled: bool | None, budget: Budget) -> Iterator[Show]:
    """A bar on standard error. If `enabled` is None, only in a terminal or a notebook."""
    if enabled is False:
        yield lambda *_: None
        return
    with bar(enabled) as progress:
        line = progress.add_task("compiling", total=None)

        def show(generations: int, rows: dict[str, np.ndarray]) -> None:
            share = budget.share_spent(generations)
            progress.update(
                line,
                completed=share,
                total=1 if share else None,
                description=(
                    f"generation {generations}  score {rows['score'][-1]:.6g}  "
                    f"mean {rows['mean_fitness'][-1]:.6g}"
                    + (f"  coverage {rows['coverage'][-1]:.1%}" if "coverage" in rows else "")
                ),
            )

        yield show
