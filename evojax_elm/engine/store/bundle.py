"""A JSON document with its arrays, as one Orbax checkpoint. No other module knows Orbax."""

import json
from typing import Any

import jax
import numpy as np

from evojax_elm.engine.store.encode import array_id

_DOCUMENT = "json-"
_UNFINISHED = "*.orbax-checkpoint-tmp*"


def write(path: Any, document: Any, arrays: dict[str, np.ndarray]) -> None:
    """It appears whole or not at all."""
    text = np.frombuffer(json.dumps(document).encode(), np.uint8)
    try:
        _checkpointer().save(path, arrays | {_DOCUMENT + array_id(text): text}, force=True)
    except Exception:
        path.rmtree(missing_ok=True)  # A bucket's is written in place, and marked when whole.
        raise
    finally:
        for draft in path.parent.glob(_UNFINISHED):
            draft.rmtree()


def read(path: Any) -> tuple[Any, dict[str, np.ndarray]]:
    arrays = _checkpointer().restore(path)
    (name,) = (name for name in arrays if name.startswith(_DOCUMENT))
    if name != _DOCUMENT + array_id(text := arrays.pop(name)):
        raise ValueError("its description does not match its checksum")
    return json.loads(text.tobytes()), arrays


def _checkpointer() -> Any:
    import orbax.checkpoint as orbax  # Takes a second, which a run without a directory saves.

    # Every process holds the whole state, so one reads and writes without waiting for the others.
    me = jax.process_index()
    alone = orbax.options.MultiprocessingOptions(primary_host=me, active_processes={me})
    handler = orbax.PyTreeCheckpointHandler(multiprocessing_options=alone)
    return orbax.Checkpointer(handler, multiprocessing_options=alone)
