"""Import time, and each preset through the command line with an empty and a filled cache."""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time

from evojax_elm.cli.experiment import presets, read

_IMPORT = (
    "import time, jax; t = time.perf_counter(); import evojax_elm; print(time.perf_counter() - t)"
)
_LONGEST = 15
_COMPILED = re.compile(r"Finished XLA compilation of .* in ([\d.]+) sec")


def import_time() -> list[dict[str, object]]:
    seconds = [float(subprocess.check_output([sys.executable, "-c", _IMPORT])) for _ in range(7)]
    return [{"s added to importing JAX": statistics.median(seconds)}]


def preset_times(name: str) -> dict[str, object]:
    command = [sys.executable, "-m", "evojax_elm", "run", name, "--set", f"seconds={_LONGEST}"]
    record: dict[str, object] = {"preset": name}
    with tempfile.TemporaryDirectory() as cache:
        variables = os.environ | {"XDG_CACHE_HOME": cache, "JAX_LOG_COMPILES": "1"}
        variables.pop("JAX_COMPILATION_CACHE_DIR", None)
        for attempt in ("first", "second"):
            began = time.perf_counter()
            done = subprocess.run(command, env=variables, capture_output=True, text=True)
            if done.returncode:
                return record | {"note": done.stderr.splitlines()[-1]}
            record[f"{attempt} run s"] = time.perf_counter() - began
            record.setdefault("longest compile s", max(map(float, _COMPILED.findall(done.stderr))))
    return record | {"outcome": done.stdout.splitlines()[0]}


def all_presets() -> list[dict[str, object]]:
    """But for those that call on a person or a language model."""
    return [preset_times(name) for name, path in presets().items() if "calls" not in read(path)]


ROWS = {"import": import_time, "presets": all_presets}
