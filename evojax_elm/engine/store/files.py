"""Paths, through the layer that Orbax uses, so that a bucket serves as a folder does."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.settings import checked

DRAFT = ".partial"


def place(path: str | os.PathLike[str]) -> Any:
    """An absolute `etils.epath.Path`."""
    from etils import epath

    text = os.fspath(checked("the directory", str | os.PathLike, path))
    if "://" not in text:
        return epath.Path(Path(text).expanduser().absolute())
    if not text.startswith("gs://"):
        raise ConfigurationError(f"{text} is no kind of path that is known; use a folder or gs://")
    if is_pattern(text):
        raise ConfigurationError(f"{text} would be read as a pattern; leave [, * and ? out of it")
    return epath.Path(text)


def is_pattern(path: Any) -> bool:
    return any(sign in os.fspath(path) for sign in "[*?")


def is_local(path: Any) -> bool:
    return "://" not in os.fspath(path)


def refresh(path: Any) -> None:
    """A bucket's listings are cached, and would not show what Orbax or another run has written."""
    if not is_local(path):
        from etils.epath.backend import fsspec_backend

        fsspec_backend.fs(path).invalidate_cache()


def names_in(folder: Any) -> list[str]:
    """In a bucket, a folder that is empty does not exist."""
    refresh(folder)
    try:
        return [entry.name for entry in folder.iterdir()]
    except FileNotFoundError:
        return []


def write(path: Any, content: Callable[[IO[bytes]], object]) -> None:
    """A reader, or a crash, finds either the old file or the whole new one."""
    if not is_local(path):
        with path.open("wb") as file:  # An object only appears once it is whole.
            content(file)
        return
    draft = path.with_name(path.name + DRAFT)
    try:
        with draft.open("wb") as file:
            content(file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Any, content: Any) -> None:
    write(path, lambda file: file.write(f"{json.dumps(content, indent=1)}\n".encode()))
