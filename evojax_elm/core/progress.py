"""Progress bars, on standard error."""

from collections.abc import Iterator, Sequence
from typing import Any

from evojax_elm.core.settings import checked


def bar(enabled: bool | None) -> Any:
    """A `rich.progress.Progress`. If `enabled` is None, it shows in a terminal or a notebook."""
    from rich import console, progress

    screen = console.Console(stderr=True)
    shown = (
        screen.is_terminal or screen.is_jupyter
        if checked("progress", bool | None, enabled) is None
        else enabled
    )
    columns = (progress.BarColumn(20), progress.TimeElapsedColumn(), "{task.description}")
    return progress.Progress(*columns, console=screen, disable=not shown, redirect_stdout=False)


def tracked[Item](items: Sequence[Item], description: str, enabled: bool | None) -> Iterator[Item]:
    with bar(enabled) as progress:
        yield from progress.track(items, description=description)
