"""The files that users name."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.settings import checked


def local_path(path: str | os.PathLike[str]) -> Path:
    return Path(checked("the path", str | os.PathLike, path)).expanduser()


def read_text(path: str | os.PathLike[str], errors: str = "strict") -> str:
    try:
        return local_path(path).read_text(encoding="utf-8-sig", errors=errors)
    except OSError as error:
        raise ConfigurationError(f"cannot read {path}: {error.strerror}; check the path") from None
    except UnicodeDecodeError:
        raise ConfigurationError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def read_json(path: str | os.PathLike[str]) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise ConfigurationError(f"{path} is not valid JSON: {error}; correct that line") from None


@contextlib.contextmanager
def naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """A fault in the content is reported with the file's name."""
    try:
        yield
    except ConfigurationError as error:
        name = "" if f"{path}:" in str(error) else f"{path}: "
        raise ConfigurationError(f"{name}{error}") from None


@contextlib.contextmanager
def writing(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = error.strerror or error
        raise ConfigurationError(f"cannot write {path}: {cause}; choose another place") from None
