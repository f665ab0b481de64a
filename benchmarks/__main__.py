import argparse
import importlib.metadata
import json
import os
import platform
from pathlib import Path

import jax

from benchmarks import accelerator, batch, large, picking, quality, speed, startup
from benchmarks.diffusion import speed as diffusion_speed
from benchmarks.diffusion import steering
from benchmarks.es import bbob
from benchmarks.es import quality as es_quality
from benchmarks.es import speed as es_speed
from benchmarks.headline import TARGETS, headline
from benchmarks.programs import quality as programs_quality
from benchmarks.programs import speed as programs_speed
from benchmarks.qd import quality as qd_quality
from benchmarks.qd import sodarace
from benchmarks.qd import speed as qd_speed
from benchmarks.survey import chores, timing

_MODULES = (
    speed,
    quality,
    large,
    picking,
    es_speed,
    es_quality,
    bbob,
    qd_speed,
    qd_quality,
    sodarace,
    programs_speed,
    programs_quality,
    diffusion_speed,
    steering,
    batch,
    startup,
    timing,
    chores,
    accelerator,
)
ROWS = {name: row for module in _MODULES for name, row in module.ROWS.items()}
_BY_DEFAULT = (*TARGETS, "es-memory", "import")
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


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument(
        "--only", action="append", choices=ROWS, help="in place of the rows that have a target"
    )
    parser.add_argument("--out", type=Path, default=Path("benchmark-results"), metavar="DIR")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)

    results = {"machine": machine(), "rows": {}}
    sections = [table([results["machine"]])]
    print(sections[0], flush=True)
    for name in options.only or _BY_DEFAULT:
        results["rows"][name] = records = ROWS[name]()
        sections.append(f"\n## {name}\n\n{table(records)}")
        print(sections[-1], flush=True)
        (options.out / "results.json").write_text(json.dumps(results, indent=1) + "\n")
        summary = headline(results["rows"])
        ending = f"\n## Beside the targets\n\n{table(summary)}\n" if summary else ""
        (options.out / "results.md").write_text("\n".join([*sections, ending]))
    print(ending)


if __name__ == "__main__":
    main()
