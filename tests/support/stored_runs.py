"""Runs in the current format, which every later version must open.

A new format gets a new folder, beside the old ones: python -m tests.support.stored_runs FOLDER
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import jax
import numpy as np

import evojax_elm as ex
from evojax_elm.cli import experiment
from tests.support.jobs import FAMILIES, experiment_file
from tests.support.writers import HILL, elm, jiggle

FOLDER = Path(__file__).parent.parent / "data" / "runs" / "format-2"


def response(family, phenotype):
    """What a network makes of some input, or an array as it is."""
    inputs = {"neat": 4, "es": 3, "diffusion": 2}.get(family)
    return np.asarray(phenotype(np.linspace(-1, 2, inputs)) if inputs else phenotype)


def without_paths(out):
    record = json.loads((out / "run.json").read_text()) | {"code_folders": []}
    (out / "run.json").write_text(json.dumps(record, indent=1) + "\n")
    for marker in out.glob("checkpoints/*/commit_success.txt"):
        marker.write_text("")  # Orbax notes its own path there.
    (out / "run.lock").unlink(missing_ok=True)


def programs(out):
    """Its journal is a round ahead of its checkpoint."""
    for calls in (4, 8):
        last = ex.run(elm(jiggle), HILL, jax.random.key(0), calls=calls, out=out).generations
    shutil.rmtree(out / "checkpoints" / str(last))
    shutil.rmtree(out / "programs")
    (out / "best_program.py").unlink()
    without_paths(out)


def picks(out):
    ex.run(ex.Interactive(chooser=lambda shown: 1), HILL, jax.random.key(0), calls=2, out=out)
    without_paths(out)


def main(folder):
    expected = {}
    for family in FAMILIES:
        with tempfile.TemporaryDirectory() as scratch:
            made = experiment.load(str(experiment_file(family, Path(scratch))))
        out = folder / family
        result = ex.run(made.algorithm, made.task, jax.random.key(0), generations=12, out=out)
        expected[family] = response(family, result.best.phenotype).tolist()
        without_paths(out)
    programs(folder / "elm")
    picks(folder / "picks")
    (folder / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
