"""Writing results down."""

import importlib.metadata
import json
import os
import platform
from pathlib import Path

import jax

from benchmarks.headline import TARGETS, Record, headline

PACKAGES = (
    "evojax-elm",
    "jax",
    "gymnax",
    "neat-python",
    "tensorneat",
    "evosax",
    "cma",
    "ribs",
    "qdax",
    "diffusiongym",
    "diffusers",
    "torch",
    "transformers",
)


def machine() -> dict[str, object]:
    cpu_info = Path("/proc/cpuinfo")
    lines = cpu_info.read_text().splitlines() if cpu_info.exists() else []
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    installed = {each.name.lower(): each.version for each in importlib.metadata.distributions()}
    return {
        "processor": models[0] if models else platform.processor(),
        "cores": os.cpu_count(),
        "device": jax.devices()[0].device_kind,
        "python": platform.python_version(),
    } | {name: installed[name] for name in PACKAGES if name in installed}


def table(records: list[dict[str, object]]) -> str:
    def cell(value: object) -> str:
        if isinstance(value, list):
            return ", ".join(map(cell, value))
        if isinstance(value, float):
            return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
        return str(value)

    columns = list(dict.fromkeys(name for record in records for name in record))
    rows = [[cell(record.get(name, "")) for name in columns] for record in records]
    return "\n".join(f"| {' | '.join(row)} |" for row in [columns, ["---"] * len(columns), *rows])


def write(folder: Path, rows: dict[str, list[Record]], targets: dict[str, int] = TARGETS) -> str:
    """As JSON and as Markdown. Returns the table of the rows that have a target."""
    results, summary = {"machine": machine(), "rows": rows}, headline(rows, targets)
    sections = [f"\n## {name}\n\n{table(records)}" for name, records in rows.items()]
    ending = f"\n## Beside the targets\n\n{table(summary)}\n" if summary else ""
    (folder / "results.json").write_text(json.dumps(results, indent=1) + "\n")
    (folder / "results.md").write_text("\n".join([table([results["machine"]]), *sections, ending]))
    return ending
