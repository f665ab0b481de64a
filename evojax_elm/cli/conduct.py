"""Carrying an experiment out, and saying how it went."""

import importlib.util
import math
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh

from evojax_elm import plot
from evojax_elm.cli.experiment import Experiment
from evojax_elm.core.errors import ConfigurationError
from evojax_elm.encodings.graph import GraphGenome
from evojax_elm.engine.callbacks import TensorBoard
from evojax_elm.engine.devices import Devices
from evojax_elm.engine.result import Result
from evojax_elm.engine.run import run
from evojax_elm.engine.store import files, record
from evojax_elm.engine.sweep import sweep
from evojax_elm.programs import Built
from evojax_elm.programs.store import ProgramStore
from evojax_elm.tasks import MatchString

INTERRUPTED = 130
_ENDINGS = {
    "target": "reached the target",
    "generations": "used its generations",
    "evaluations": "used its evaluations",
    "seconds": "used its time",
    "chooser": "was finished",
    "calls": "used its calls",
    "tokens": "used its tokens",
    "interrupt": "was interrupted",
}


def conduct_run(
    experiment: Experiment, out: str | None, mesh: Mesh | None, tensorboard: str | None
) -> None:
    algorithm, task, began = experiment.algorithm, experiment.task, time.perf_counter()
    callbacks = [TensorBoard(tensorboard)] if tensorboard else []
    result = run(
        algorithm,
        task,
        experiment.key,
        out=out,
        mesh=mesh,
        callbacks=callbacks,
        **experiment.options,
    )
    if jax.process_index() == 0:
        _print_summary(experiment, result, time.perf_counter() - began)
        if out is not None:
            if "result" not in record.read(files.place(out)):
                sys.exit(f"error: the result is not saved; make room in {out}, and resume")
            _line("saved in", out)
            _save_pictures(lambda folder: plot.save_all(algorithm, task, result, folder), out)
    if result.stop == "interrupt":
        sys.exit(INTERRUPTED)
    if not math.isfinite(result.best.fitness):
        sys.exit("error: no individual was ever valid; check that the task's fitness is finite")


def conduct_sweep(experiment: Experiment, out: str | None, mesh: Mesh | None) -> None:
    algorithm, task, options = experiment.algorithm, experiment.task, dict(experiment.options)
    if options.keys() & {"seconds", "calls", "tokens", "checkpoints"}:
        raise ConfigurationError(
            "a sweep is one program of fixed length; give generations or evaluations, and no "
            "seconds, calls, tokens or checkpoints"
        )
    if out is not None:
        Devices(mesh).from_leader(lambda: _check_empty(files.place(out)))
    options |= experiment.sweep or {}
    found = sweep(algorithm, task, experiment.key, mesh=mesh, **options)
    if jax.process_index() > 0:
        return
    print(found)
    if out is not None:
        found.save(out)
        _line("saved in", out)
        _save_pictures(lambda folder: plot.sweep(found).savefig(folder / "sweep.png"), out)


def _check_empty(folder: Any) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not files.names_in(folder):
            return
    except OSError as error:
        raise ConfigurationError(f"cannot write to {folder}: {error}; choose another") from None
    raise ConfigurationError(f"{folder} is not empty, and a sweep never overwrites; choose another")


def _save_pictures(draw: Callable[[Path], object], out: str) -> None:
    if not importlib.util.find_spec("matplotlib"):
        _line("pictures", "none; they need the plot extra")
        return
    with tempfile.TemporaryDirectory() as folder:  # Matplotlib cannot write to a bucket.
        draw(Path(folder))
        pictures = sorted(Path(folder).iterdir())
        for picture in pictures:
            (files.place(out) / picture.name).write_bytes(picture.read_bytes())
    _line("pictures", ", ".join(picture.name for picture in pictures))


def _line(name: str, value: str) -> None:
    print(f"  {name:13} {value}")


def _print_summary(experiment: Experiment, result: Result, seconds: float) -> None:
    task, best = experiment.task, result.best
    solved = task.target is not None and best.fitness >= task.target
    ending = "solved it" if solved else _ENDINGS[result.stop]
    print(f"{type(experiment.algorithm).__name__} on {task.label} {ending}.")
    _line(
        "best fitness", f"{best.fitness:.6g}" + (" (mean of fresh episodes)" if task.noisy else "")
    )
    _line("generations", f"{result.generations:,}")
    _line("evaluations", f"{result.evaluations:,}")
    _line("time", f"{seconds:.1f} s, compiling included")
    if isinstance(best.genome, GraphGenome):
        hidden, connections = best.genome.num_hidden, best.genome.num_connections
        _line("network", f"hidden nodes {hidden}, connections {connections}")
    if isinstance(task, MatchString):
        _line("best string", repr(task.decode(best.genome)))
    if "coverage" in result.history:
        _line("coverage", f"{result.state.archive.coverage:.2%}")
        _line("QD score", f"{result.state.archive.qd_score:,.0f}")
    if isinstance(best.genome, Built):
        _print_programs(result.state.host_state, best.genome)
        return
    for name, label in (("invalid", "invalid"), ("overflows", "did not fit")):
        if count := np.sum(result.history.get(name, 0)):
            _line(label, f"{count:,}")


def _print_programs(store: ProgramStore, best: Built) -> None:
    refined = f", after {best.mutations:,} array mutations" if best.mutations else ""
    _line("built by", f"program {best.program}{refined}")
    for name, program in (("best program", store.best_program), ("seed", store.programs[0])):
        if program.fitness is not None:
            _line(name, f"fitness {program.fitness:.6g}")
    counts = [f"{count:,} {name.replace('_', ' ')}" for name, count in store.outcomes.most_common()]
    _line("calls", f"{store.outcomes.total():,}" + (f" ({', '.join(counts)})" if counts else ""))
    _line("tokens", f"{store.tokens:,}")
