"""Programs a second through `run`, with a model that answers at once."""

import itertools
import re
import tempfile
import time

import jax
import numpy as np

import evojax_elm as ex

_CALLS, _REPEATS = 512, 3


def _rate(task: ex.Task, programs: int, keeps: bool) -> float:
    counter = itertools.count(1)

    def model(prompt: str) -> str:
        """The parent with new decimals in one number, so that no child is a duplicate."""
        parent = re.findall(r"```python\n.*?```", prompt, re.DOTALL)[-1]
        return re.sub(r"5(\.\d+)?(?=, 6\)|:)", f"5.{next(counter):06}", parent)

    algorithm = ex.ELM(model=model, programs=programs, refinements=0)
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        result = ex.run(
            algorithm, task, jax.random.key(0), calls=_CALLS, out=folder if keeps else None
        )
        seconds = time.perf_counter() - began
    return result.state.outcomes["valid"] / seconds


def speed() -> list[dict[str, object]]:
    records = []
    for task, programs in itertools.product((ex.tasks.Sodarace(), ex.tasks.ImageOptim()), (8, 64)):
        record = {"task": task.label, "programs a round": programs}
        record["first run, compiling included"] = _rate(task, programs, False)
        for name, keeps in (("programs a second", False), ("with a directory", True)):
            record[name] = np.median([_rate(task, programs, keeps) for _ in range(_REPEATS)])
        records.append(record)
    return records


ROWS = {"programs": speed}
