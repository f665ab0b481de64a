"""A JSON document with its arrays, as one Orbax checkpoint. No other module knows Orbax."""

import contextlib
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

from evojax_elm.engine.store import files
from evojax_elm.engine.store.encode import array_id

_DOCUMENT = "json-"
_UNFINISHED = ".orbax-checkpoint-tmp"


def write(path: Any, document: Any, arrays: dict[str, np.ndarray]) -> None:
    """It appears whole or not at all. It is read back, since older ones are then deleted."""
    text = np.frombuffer(json.dumps(document).encode(), np.uint8)
    try:
        with _plainly_named(path) as target:
            _checkpointer().save(target, arrays | {_DOCUMENT + array_id(text): text}, force=True)
        read(path)
    except Exception:
        path.rmtree(missing_ok=True)
        raise
    finally:
        for name in files.names_in(path.parent):
            if _UNFINISHED in name:
                (path.parent / name).rmtree()


def read(path: Any) -> tuple[Any, dict[str, np.ndarray]]:
    with _plainly_named(path) as source:
        arrays = _checkpointer().restore(source)
    (name,) = (name for name in arrays if name.startswith(_DOCUMENT))
    if name != _DOCUMENT + array_id(text := arrays.pop(name)):
        raise ValueError("its description does not match its checksum")
    return json.loads(text.tobytes()), arrays


@contextlib.contextmanager
def _plainly_named(path: Any) -> Iterator[Any]:
    """Orbax takes its own path for a pattern, and under "runs/[a]" would save nothing readable."""
    if not files.is_pattern(path):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        (link := Path(folder, "run")).symlink_to(path.parent, target_is_directory=True)
        yield files.place(link / path.name)


def _checkpointer() -> Any:
    import orbax.checkpoint as orbax  # Takes a second, which a run without a directory saves.

    # Every process holds the whole state, so one reads and writes without waiting for the others.
    me = jax.process_index()
    alone = orbax.options.MultiprocessingOptions(primary_host=me, active_processes={me})
    handler = orbax.PyTreeCheckpointHandler(multiprocessing_options=alone)
    return orbax.Checkpointer(handler, multiprocessing_options=alone)
