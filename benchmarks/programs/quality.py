"""The presets with their real model, beside array mutation alone at equal evaluations."""

import functools
import importlib.util
import time

import jax

import evojax_elm as ex
from evojax_elm.cli.experiment import load

_SEEDS = 3


def quality(name: str) -> list[dict[str, object]]:
    if not importlib.util.find_spec("transformers"):
        return [{"note": "the local extra is absent"}]
    return [_one_seed(name, seed) for seed in range(_SEEDS)]


def _one_seed(name: str, seed: int) -> dict[str, object]:
    preset, key = load(name), jax.random.key(seed)
    algorithm, task, began = preset.algorithm, preset.task, time.perf_counter()
    result = ex.run(algorithm, task, key, **preset.options)
    seconds, state = time.perf_counter() - began, result.state
    # Refinement never reaches a prompt, so the best program is what the model finds without it.
    mute = ex.run(algorithm.replace(model=lambda prompt: ""), task, key, **preset.options)
    arrays = ex.MAPElites(cells=algorithm.cells, population_size=algorithm.population_size)
    alone = ex.run(arrays, task, key, evaluations=result.evaluations)
    record = {
        "seed": seed,
        "valid %": 100 * state.outcomes["valid"] / state.outcomes.total(),
        "seed program": state.programs[0].fitness,
        "model alone": state.best_program.fitness,
        "model and refinement": float(result.best.fitness),
        "refined seed program": float(mute.best.fitness),
        "array mutation alone": float(alone.best.fitness),
        "coverage %": 100 * float(state.archive.coverage),
        "arrays' coverage %": 100 * float(alone.state.archive.coverage),
        "evaluations": result.evaluations,
        "seconds": seconds,
    }
    print(record, flush=True)
    return record


ROWS = {name: functools.partial(quality, name) for name in ("elm-sodarace", "elm-image")}
