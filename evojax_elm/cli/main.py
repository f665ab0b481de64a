"""The commands."""

import logging
import os
import sys
from pathlib import Path
from typing import Annotated

import jax
import typer

from evojax_elm.cli import experiment as experiments
from evojax_elm.cli import hardware
from evojax_elm.cli.conduct import INTERRUPTED, conduct_run, conduct_sweep
from evojax_elm.core.errors import ConfigurationError, WorkerError
from evojax_elm.export import FORMATS, Policy
from evojax_elm.reporting import report

_BAD_INPUT = 2
_Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting; may be repeated."),
]
_Trust = Annotated[bool, typer.Option("--trust", help="Import the code that the directory names.")]
_Names = Annotated[str | None, typer.Option(metavar="A,B", help="Names for them.")]
_TensorBoard = Annotated[str | None, typer.Option(metavar="DIR", help="Log the history there too.")]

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
        str | None,
        typer.Option(metavar="DIR", help="For results and checkpoints. A run there is resumed."),
    ] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="The random seed.")] = None,
    overrides: _Overrides = None,
    tensorboard: _TensorBoard = None,
    devices: hardware.Devices = None,
    distributed: hardware.Distributed = False,
    coordinator: hardware.Coordinator = None,
    processes: hardware.Processes = None,
    process_id: hardware.ProcessId = None,
) -> None:
    """Run a preset or an experiment file."""
    _keep_compiled_programs()
    mesh = hardware.connect(devices, distributed, coordinator, processes, process_id)
    experiment = experiments.load(source, overrides or (), seed)
    if experiment.sweep is None:
        conduct_run(experiment, out, mesh, tensorboard)
    elif tensorboard:
        raise ConfigurationError("a sweep reports only at its end; leave --tensorboard out")
    else:
        conduct_sweep(experiment, out, mesh)


@app.command("resume")
def resume_run(
    directory: Annotated[str, typer.Argument(metavar="DIR")],
    trust: _Trust = False,
    overrides: _Overrides = None,
    tensorboard: _TensorBoard = None,
    devices: hardware.Devices = None,
    distributed: hardware.Distributed = False,
    coordinator: hardware.Coordinator = None,
    processes: hardware.Processes = None,
    process_id: hardware.ProcessId = None,
) -> None:
    """Carry a run on. --set generations=N, and the like, gives it a new total budget."""
    _keep_compiled_programs()
    mesh = hardware.connect(devices, distributed, coordinator, processes, process_id)
    conduct_run(experiments.stored(directory, trust, overrides or ()), directory, mesh, tensorboard)


@app.command("export")
def export_run(
    directory: Annotated[str, typer.Argument(metavar="DIR")],
    to: Annotated[str | None, typer.Option(metavar="FOLDER", help="By default DIR/export.")] = None,
    formats: Annotated[
        list[str] | None,
        typer.Option(
            "--format", metavar="NAME", help=f"{', '.join(FORMATS)}; by default all that fit."
        ),
    ] = None,
    inputs: _Names = None,
    outputs: _Names = None,
    trust: _Trust = False,
) -> None:
    """Write a run's best network in forms that run elsewhere."""
    if to is None and "://" in directory:
        raise ConfigurationError("exports are written to a local folder; give one with --to")
    names = (list(map(str.strip, text.split(","))) if text else None for text in (inputs, outputs))
    policy = Policy.of_run(directory, trust=trust, inputs=next(names), outputs=next(names))
    for form in formats or FORMATS:
        try:
            print(f"{form:8} {policy.save(to or Path(directory, 'export'), form)}")
        except ConfigurationError as error:
            if formats or form == "json":
                raise
            print(f"{form:8} left out: {error}")


@app.command("report")
def report_run(
    directory: Annotated[str, typer.Argument(metavar="DIR")],
    to: Annotated[
        str | None, typer.Option(metavar="FILE", help="By default DIR/report.html.")
    ] = None,
    trust: _Trust = False,
) -> None:
    """Write one HTML page about a run."""
    _keep_compiled_programs()
    print(report(directory, to, trust=trust))


def main() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("evojax_elm").setLevel(logging.INFO)
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], prog_name="evojax-elm", standalone_mode=False))
    except ConfigurationError as error:
        message = str(error)
    except WorkerError as error:
        sys.exit(f"error: {error}")
    except typer.Abort:
        sys.exit(INTERRUPTED)
    except typer.TyperException as error:
        message = f"{error.format_message().rstrip('.')}; see evojax-elm --help"
    print("error:", *message.split(), file=sys.stderr)
    sys.exit(_BAD_INPUT)


def _keep_compiled_programs() -> None:
    if jax.config.values["jax_compilation_cache_dir"] is None:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "evojax_elm"
        jax.config.update("jax_compilation_cache_dir", str(cache))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
