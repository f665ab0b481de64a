"""The commands."""

import importlib.util
import math
import os
import sys
import time
from pathlib import Path
from typing import Annotated

import jax
import numpy as np
import typer

from evojax_elm import plot
from evojax_elm.cli import experiment as experiments
from evojax_elm.core.errors import ConfigurationError, WorkerError
from evojax_elm.encodings.graph import GraphGenome
from evojax_elm.engine.result import Result
from evojax_elm.engine.run import run
from evojax_elm.tasks import MatchString

_BAD_INPUT, _INTERRUPTED = 2, 130
_ENDINGS = {
    "target": "reached the target",
    "generations": "used its generations",
    "evaluations": "used its evaluations",
    "seconds": "used its time",
    "interrupt": "was interrupted",
}

app = typer.Typer(
    help="An evolution engine on JAX.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.command("list")
def list_presets() -> None:
    """Show the presets."""
    presets = experiments.presets()
    width = max(map(len, presets))
    for name, path in presets.items():
        print(f"{name:{width}}  {experiments.read(path)['description']}")


@app.command("run")
def run_experiment(
    source: Annotated[str, typer.Argument(metavar="PRESET_OR_TOML")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A new directory for the results and their pictures."),
    ] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="The random seed.")] = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change a setting; may be repeated."),
    ] = None,
) -> None:
    """Run a preset or an experiment file."""
    _keep_compiled_programs()
    experiment = experiments.load(source, overrides or (), seed)
    began = time.perf_counter()
    key = jax.random.key(experiment.seed)
    result = run(experiment.algorithm, experiment.task, key, out=out, **experiment.options)
    print(_summary(experiment, result, time.perf_counter() - began, out))
    if out is not None:
        _save_pictures(experiment, result, out)
    if result.stop == "interrupt":
        sys.exit(_INTERRUPTED)
    if not math.isfinite(result.best.fitness):
        sys.exit("error: no individual was ever valid; check that the task's fitness is finite")


def main() -> None:
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], prog_name="evojax-elm", standalone_mode=False))
    except ConfigurationError as error:
        message = str(error)
    except WorkerError as error:
        sys.exit(f"error: {error}")
    except typer.Abort:
        sys.exit(_INTERRUPTED)
    except typer.TyperException as error:
        message = f"{error.format_message().rstrip('.')}; see evojax-elm --help"
    print("error:", *message.split(), file=sys.stderr)
    sys.exit(_BAD_INPUT)


def _save_pictures(experiment: experiments.Experiment, result: Result, out: Path) -> None:
    if importlib.util.find_spec("matplotlib"):
        paths = plot.save_all(experiment.algorithm, experiment.task, result, out)
        print(f"  {'pictures':13} {', '.join(path.name for path in paths)}")
    else:
        print(f"  {'pictures':13} none; they need the plot extra")


def _keep_compiled_programs() -> None:
    if jax.config.values["jax_compilation_cache_dir"] is None:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "evojax_elm"
        jax.config.update("jax_compilation_cache_dir", str(cache))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


def _summary(
    experiment: experiments.Experiment, result: Result, seconds: float, out: Path | None
) -> str:
    task, best = experiment.task, result.best
    solved = task.target is not None and best.fitness >= task.target
    ending = "solved it" if solved else _ENDINGS[result.stop]
    rows = {
        "best fitness": f"{best.fitness:.6g}" + (" (mean of fresh episodes)" if task.noisy else ""),
        "generations": f"{result.generations:,}",
        "evaluations": f"{result.evaluations:,}",
        "time": f"{seconds:.1f} s, compiling included",
    }
    if isinstance(best.genome, GraphGenome):
        hidden, connections = best.genome.num_hidden, best.genome.num_connections
        rows["network"] = f"hidden nodes {hidden}, connections {connections}"
    if isinstance(task, MatchString):
        rows["best string"] = repr(task.decode(best.genome))
    if "coverage" in result.history:
        rows["coverage"] = f"{result.state.archive.coverage:.2%}"
        rows["QD score"] = f"{result.state.archive.qd_score:,.0f}"
    for name, label in (("invalid", "invalid"), ("overflows", "did not fit")):
        if count := np.sum(result.history.get(name, 0)):
            rows[label] = f"{count:,}"
    if out is not None:
        rows["saved in"] = str(out)
    heading = f"{type(experiment.algorithm).__name__} on {task.label} {ending}."
    return "\n".join([heading, *(f"  {name:13} {value}" for name, value in rows.items())])
