import argparse
from pathlib import Path

from benchmarks import batch, large, picking, quality, speed, startup
from benchmarks.diffusion import speed as diffusion_speed
from benchmarks.diffusion import steering
from benchmarks.es import bbob
from benchmarks.es import quality as es_quality
from benchmarks.es import speed as es_speed
from benchmarks.headline import TARGETS
from benchmarks.programs import quality as programs_quality
from benchmarks.programs import speed as programs_speed
from benchmarks.qd import quality as qd_quality
from benchmarks.qd import sodarace
from benchmarks.qd import speed as qd_speed
from benchmarks.survey import chores, timing
from benchmarks.tables import machine, table, write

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
)
ROWS = {name: row for module in _MODULES for name, row in module.ROWS.items()}
_BY_DEFAULT = (*TARGETS, "es-memory", "import")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument(
        "--only", action="append", choices=ROWS, help="in place of the rows that have a target"
    )
    parser.add_argument("--out", type=Path, default=Path("benchmark-results"), metavar="DIR")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)

    rows = {}
    print(table([machine()]), flush=True)
    for name in options.only or _BY_DEFAULT:
        rows[name] = ROWS[name]()
        print(f"\n## {name}\n\n{table(rows[name])}", flush=True)
        summary = write(options.out, rows)
    print(summary)


if __name__ == "__main__":
    main()
