"""The presets with their real model, beside array mutation alone at equal evaluations."""

import functools
import importlib.util
import itertools
import time
from collections.abc import Callable

import jax

import evojax_elm as ex
from evojax_elm.cli.experiment import load

_SEEDS = 3


def quality(name: str) -> list[dict[str, object]]:
    if not importlib.util.find_spec("transformers"):
        return [{"note": "the local extra is absent"}]
    return [_one_seed(name, seed) for seed in range(_SEEDS)]


def _idle(seed_program: str) -> Callable[[str], str]:
    """Its programs are new, and all build what the seed does. They get the same refinement."""
    numbers = itertools.count()
    return lambda prompt: f"```python\n{seed_program}{next(numbers)}\n```"


def _one_seed(name: str, seed: int) -> dict[str, object]:
    preset, key = load(name), jax.random.key(seed)
    algorithm, task, began = preset.algorithm, preset.task, time.perf_counter()
    result = ex.run(algorithm, task, key, **preset.options)
    seconds, state = time.perf_counter() - began, result.state
    # Refinement never reaches a prompt, so the best program is what the model finds without it.
    idle = ex.run(
        algorithm.replace(model=_idle(state.programs[0].text)), task, key, **preset.options
    )
    arrays = ex.MAPElites(cells=algorithm.cells, population_size=algorithm.population_size)
    alone = ex.run(arrays, task, key, evaluations=result.evaluations)
    return {
        "seed": seed,
        "valid %": 100 * state.outcomes["valid"] / state.outcomes.total(),
        "seed program": state.programs[0].fitness,
        "model alone": state.best_program.fitness,
        "model and refinement": float(result.best.fitness),
        "refined seed program": float(idle.best.fitness),
        "array mutation alone": float(alone.best.fitness),
        "coverage %": 100 * float(state.archive.coverage),
        "arrays' coverage %": 100 * float(alone.state.archive.coverage),
        "evaluations": result.evaluations,
        "seconds": seconds,
    }


ROWS = {name: functools.partial(quality, name) for name in ("elm-sodarace", "elm-image")}
