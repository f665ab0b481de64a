"""Reading a run directory."""

import contextlib
import os
import sys
from typing import Any

import jax

from evojax_elm.core.algorithm import Algorithm
from evojax_elm.core.errors import ConfigurationError, UnloadedCodeError
from evojax_elm.core.settings import Count, checked
from evojax_elm.core.task import Task
from evojax_elm.engine.result import Best, Checkpoint, Result
from evojax_elm.engine.state import genome_shapes
from evojax_elm.engine.store import bundle, files, record
from evojax_elm.engine.store.checkpoints import CheckpointFolder
from evojax_elm.engine.store.code import Unloaded, adopted, has_unloaded
from evojax_elm.engine.store.decode import SettingsDecoder
from evojax_elm.engine.store.names import library


def load(
    directory: str | os.PathLike[str],
    *,
    generation: int | None = None,
    trust: bool = False,
    algorithm: Algorithm | None = None,
    task: Task | None = None,
) -> Result:
    """The result of a run as it stood at a checkpoint; by default the newest that is whole.

    It imports and runs no code that the directory names. Where the phenotype needs some, such as
    a Flax module, using the phenotype says so, and all else can be read.

    Args:
        trust: Import such code by its name.
        algorithm, task: Or, the run's own, in place of those stored.
    """
    algorithm, task = (
        checked("algorithm", Algorithm | None, algorithm),
        checked("task", Task | None, task),
    )
    stored = StoredRun(directory, checked("trust", bool, trust))
    record.check_kinds(stored.record, algorithm=algorithm, task=task)
    checkpoint = stored.checkpoint(checked("generation", Count | None, generation))
    # An attendant may end a run at a generation that had just been saved as unfinished.
    ending = stored.record.get("result", {})
    if ending.get("generations") == checkpoint.generations:
        checkpoint = checkpoint.replace(stop=ending["stop"])
    state, best, spec = jax.device_put((checkpoint.state, checkpoint.best, checkpoint.spec))
    adapter = library().get(checkpoint.adapter)
    try:
        if task is None and (adapter is None or (trust and has_unloaded(spec))):
            task = stored.setting("task")
        spec = task.spec if isinstance(task, Task) and has_unloaded(spec) else spec
        algorithm = algorithm.for_spec(spec) if algorithm else stored.setting("algorithm")
        with contextlib.suppress(UnloadedCodeError):
            state, best = _with_own_classes(algorithm, spec, state, best)
        phenotype = algorithm.phenotype(state.algorithm_state, best.genome)
        # The library's own ways to adapt need no task, so loading needs no simulator either.
        phenotype = (adapter or type(task)).adapt(task, best.task_state, phenotype)
    except UnloadedCodeError as error:
        phenotype = Unloaded(str(error))
    return checkpoint.replace(state=state).result(Best.of(best, phenotype))


def kept_generations(directory: str | os.PathLike[str]) -> list[int]:
    """The generations that `load` can be asked for."""
    return StoredRun(directory, trust=False).checkpoints.generations()


class StoredRun:
    def __init__(self, directory: str | os.PathLike[str], trust: bool) -> None:
        self.path, self._trust = files.place(directory), trust
        self.record = record.read(self.path)
        self.checkpoints = CheckpointFolder(self.path)
        if self.record["float64"] and not jax.config.values["jax_enable_x64"]:
            raise ConfigurationError(f"{self.path} was run in float64; set JAX_ENABLE_X64=1")

    def checkpoint(self, generation: int | None) -> Checkpoint:
        kept = self.checkpoints.generations()
        if generation is not None and generation not in kept:
            raise ConfigurationError(
                f"{self.path} has no checkpoint of generation {generation}; it keeps {kept}"
            )
        found = (
            self.checkpoints.newest() if generation is None else self.checkpoints.read(generation)
        )
        if found is None:
            raise ConfigurationError(f"{self.path} has no whole checkpoint; resume the run first")
        return found

    def setting(self, name: str, whole: bool = False) -> Any:
        """A part of the record, as an object. Unless `whole`, it may hold `Unloaded` code."""
        if self._trust:
            sys.path += [each for each in self.record["code_folders"] if each not in sys.path]
        decode = SettingsDecoder(_Arrays(self.path / record.ARRAYS), self._trust)
        value = decode(self.record[name])
        if decode.unloaded and (whole or isinstance(value, Unloaded)):
            decode.unloaded[0]()
        return value


class _Arrays(dict[str, Any]):
    """Read on first use, since a task's data can be large and `load` seldom needs them."""

    def __init__(self, path: Any) -> None:
        self._path = path

    def __missing__(self, name: str) -> Any:
        try:
            self.update(bundle.read(self._path)[1])
            return dict(self)[name]
        except Exception as error:
            raise ConfigurationError(
                f"{self._path} is damaged; run the program that made the directory again, or "
                "give load your own algorithm="
            ) from error


def _with_own_classes(algorithm: Algorithm, spec: Any, state: Any, best: Any) -> tuple[Any, Any]:
    """Others' classes, such as Optax's, come from the algorithm itself and not from their names."""
    own = state.algorithm_state
    if has_unloaded(own):
        own = adopted(own, jax.eval_shape(algorithm.init, jax.random.key(0), spec))
    if has_unloaded(best.genome):
        best = best.replace(genome=adopted(best.genome, genome_shapes(algorithm, own)))
    return state.replace(algorithm_state=own), best
