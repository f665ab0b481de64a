"""One self-contained page about a run."""

import base64
import contextlib
import html
import json
import math
import mimetypes
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from evojax_elm import plot
from evojax_elm.core.errors import ConfigurationError, UnloadedCodeError
from evojax_elm.core.extras import require
from evojax_elm.core.files import writing
from evojax_elm.engine.result import Result
from evojax_elm.engine.store import files
from evojax_elm.engine.store.load import StoredRun, load
from evojax_elm.export import Policy

_TITLES = {
    "curves.png": "Curves",
    "species.png": "Species over time",
    "network.png": "The best network",
    "episode.png": "An episode of the best",
    "picture.png": "The best picture",
    "walker.gif": "The best walker",
    "archive.png": "The archive",
    "elites.png": "Elites",
    "samples.png": "Samples",
}
_STYLE = """
body { max-width: 70rem; margin: 2rem auto; padding: 0 1rem }
html { font: 15px/1.45 system-ui, sans-serif; color: #234 }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #dde }
img { max-width: 100% }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .15rem 1.5rem; margin: 0 }
dt { color: #678 } dd { margin: 0; white-space: pre-wrap; overflow-wrap: anywhere }
details > dl { margin: .2rem 0 .4rem 1rem } summary { cursor: pointer }
pre { padding: .8rem; background: #f4f5f7; overflow-x: auto }
"""
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_LONGEST_VALUE = 2000


def report(
    directory: str | os.PathLike[str],
    to: str | os.PathLike[str] | None = None,
    *,
    trust: bool = False,
) -> Any:
    """Write the page, by default as `report.html` in the directory, and give its path.

    Args:
        trust: As for `load`. Without it, pictures that need the run's own code are left out.
    """
    require("matplotlib", "plot")
    stored, result = StoredRun(directory, trust), load(directory, trust=trust)
    record = stored.record
    title = f"{_kind(record['algorithm'])} on {_kind(record['task'])}"
    parts = [f"<h1>{html.escape(title)}</h1>", _table(_summary(record, result))]
    parts += _pictures(stored, result)
    if hasattr(result.state, "best_program"):
        text = html.escape(result.state.best_program.text)
        parts.append(f"<h2>The best program</h2><pre>{text}</pre>")
    names = ("algorithm", "task", "seed", "options", "devices", "versions")
    parts += ["<h2>Settings</h2>", _table({name: record[name] for name in names}, is_open=True)]
    page = (
        f'<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f'<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{html.escape(title)}</title><style>{_STYLE}</style></head><body>\n"
        + "\n".join(parts)
        + "\n</body></html>\n"
    )
    path = stored.path / "report.html" if to is None else files.place(to)
    with writing(path):
        files.write(path, lambda file: file.write(page.encode(errors="replace")))
    return path


def _summary(record: dict[str, Any], result: Result) -> dict[str, str]:
    fitness, state = float(result.best.fitness), result.state
    summary = {
        "best fitness": f"{fitness:.6g}" if math.isfinite(fitness) else "none was valid",
        "generations": f"{result.generations:,}",
        "evaluations": f"{result.evaluations:,}",
        "ended by": "nothing yet" if result.stop == "unfinished" else result.stop,
    }
    if "result" in record:
        summary["time"] = f"{record['result']['seconds']:,.1f} s"
    if hasattr(state, "archive"):
        summary["coverage"] = f"{state.archive.coverage:.2%}"
        summary["QD score"] = f"{state.archive.qd_score:,.0f}"
    if hasattr(state, "outcomes"):
        summary["calls"] = ", ".join(f"{n:,} {name}" for name, n in state.outcomes.most_common())
    if hasattr(state, "picks"):
        summary["picks"] = f"{len(state.picks):,}"
    return summary


def _pictures(stored: StoredRun, result: Result) -> Iterator[str]:
    settings: list[Any] = [None, None]
    try:
        settings = [stored.setting(name) for name in ("algorithm", "task")]
    except ConfigurationError as error:  # Such as an extra that is not installed here.
        yield _left_out(error)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        try:
            plot.save_all(settings[0], settings[1], result, folder)
        except UnloadedCodeError as error:
            yield _left_out(error)
        with contextlib.suppress(ConfigurationError):  # The best may be no network.
            Policy.of(settings[0], settings[1], result).draw().savefig(folder / "network.png")
        for file, title in _TITLES.items():
            if (folder / file).exists():
                data = base64.b64encode((folder / file).read_bytes()).decode()
                source = f"data:{mimetypes.guess_type(file)[0]};base64,{data}"
                yield f'<h2>{title}</h2><img alt="{title}" src="{source}">'


def _left_out(error: Exception) -> str:
    return f"<p>Some pictures may be left out: {html.escape(str(error))}.</p>"


def _kind(form: Any) -> str:
    """The last part of the name of a stored class or function."""
    name = next((form[tag] for tag in ("type", "code", "instance", "function") if tag in form), "")
    return str(name).replace(":", ".").rpartition(".")[2]


def _table(fields: dict[str, Any], is_open: bool = False) -> str:
    rows = (
        f"<dt>{html.escape(x)}</dt><dd>{_value(each, is_open)}</dd>" for x, each in fields.items()
    )
    return f"<dl>{''.join(rows)}</dl>"


def _value(form: Any, is_open: bool = False) -> str:
    match form:
        case {"fields": dict(fields)}:
            label = f"<summary>{html.escape(_kind(form))}</summary>"
            return f"<details{' open' * is_open}>{label}{_table(fields)}</details>"
        case {"dict": dict(fields)}:
            return _table(fields)
        case {"array": kind, "shape": shape} if len(form.get("values") or range(99)) > 8:
            return html.escape(f"{kind}{shape}")
        case (
            {"values": inner}
            | {"list": inner}
            | {"float": inner}
            | {"code": inner}
            | {"instance": inner}
        ):
            return _value(inner)
        case dict():
            return _table(form)
        case list():
            return ("" if any(isinstance(x, dict) for x in form) else ", ").join(map(_value, form))
    return html.escape(form[:_LONGEST_VALUE] if isinstance(form, str) else json.dumps(form))
