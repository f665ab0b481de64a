"""Evaluations to a solution, beside the figures of Stanley and Miikkulainen (2002)."""

import statistics

import jax

import evojax_elm as ex

_MOST_EVALUATIONS = 300_000


def to_solve(
    settings: str, neat: ex.NEAT, task: ex.Task, seeds: int, paper: int
) -> dict[str, object]:
    """A run that fails counts with all the evaluations that it used."""
    results = [
        ex.run(
            neat,
            task,
            jax.random.key(seed),
            evaluations=_MOST_EVALUATIONS,
            target=task.target,
            progress=False,
        )
        for seed in range(seeds)
    ]
    evaluations = [result.evaluations for result in results]
    return {
        "settings": settings,
        "population": neat.population_size,
        "solved": f"{sum(result.stop == 'target' for result in results)} of {seeds}",
        "mean evaluations": statistics.fmean(evaluations),
        "median": float(statistics.median(evaluations)),
        "paper's mean": float(paper),
        "hidden nodes": statistics.fmean(int(result.best.genome.num_hidden) for result in results),
    }


def xor() -> list[dict[str, object]]:
    choices = {"defaults": ex.NEAT(), "paper()": ex.neat.paper()}
    return [to_solve(name, neat, ex.tasks.XOR(), 100, 4755) for name, neat in choices.items()]


def double_pole() -> list[dict[str, object]]:
    return [to_solve("defaults", ex.NEAT(), ex.tasks.DoublePole(), 20, 3600)]


def double_pole_without_velocities() -> list[dict[str, object]]:
    task = ex.tasks.DoublePole(velocities=False)
    return [to_solve("defaults", ex.NEAT(population_size=n), task, 20, 33184) for n in (150, 1000)]


ROWS = {
    "solve-xor": xor,
    "solve-double-pole": double_pole,
    "solve-double-pole-memory": double_pole_without_velocities,
}
