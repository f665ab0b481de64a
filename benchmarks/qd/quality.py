"""Archives at a full budget, beside the means of 20 trials that pyribs publishes; and the maze."""

import statistics

import jax

import evojax_elm as ex

_GAUSSIAN = {"population_size": 540, "emitter": ex.Gaussian(sigma=0.5)}
_TABLE = {
    "MAP-Elites": (ex.MAPElites(cells=ex.Grid(), **_GAUSSIAN), 416_112, 50.72),
    "iso-line": (
        ex.MAPElites(cells=ex.Grid(), population_size=540, emitter=ex.IsoLine()),
        491_014,
        60.44,
    ),
    "CVT MAP-Elites": (ex.MAPElites(cells=ex.CVT(num_cells=10_000), **_GAUSSIAN), 416_350, 50.67),
    "CMA-ME": (ex.CMAME(), 456_678, 55.84),
    "CMA-MAE": (ex.CMAMAE(), 633_369, 81.02),
    "CMA-MEGA": (ex.CMAMEGA(), 753_835, 100.0),
}
_MAZE_EVALUATIONS, _MAZE_SEEDS = 100_000, 10


def sphere() -> list[dict[str, object]]:
    def record(
        name: str, algorithm: ex.Algorithm, score: int, coverage: float
    ) -> dict[str, object]:
        task, keys = ex.tasks.ProjectedSphere(), map(jax.random.key, range(3))
        archives = [ex.run(algorithm, task, key, generations=10_000).state.archive for key in keys]
        return {
            "algorithm": name,
            "QD score": statistics.fmean(float(archive.qd_score) for archive in archives),
            "pyribs": float(score),
            "coverage %": f"{100 * statistics.fmean(float(one.coverage) for one in archives):.2f}",
            "pyribs %": f"{coverage:.2f}",
        }

    return [record(name, *row) for name, row in _TABLE.items()]


def maze() -> list[dict[str, object]]:
    def record(name: str, algorithm: ex.Algorithm) -> dict[str, object]:
        task, keys = ex.tasks.Maze(), map(jax.random.key, range(_MAZE_SEEDS))
        results = [
            ex.run(algorithm, task, key, evaluations=_MAZE_EVALUATIONS, target=task.target)
            for key in keys
        ]
        return {
            "algorithm": name,
            "reached the goal": f"{sum(one.stop == 'target' for one in results)} of {_MAZE_SEEDS}",
            "median evaluations": float(statistics.median(one.evaluations for one in results)),
        }

    return [
        record("MAP-Elites over graphs", ex.MAPElites(encoding=ex.Graph())),
        record("NEAT", ex.NEAT(population_size=256)),
    ]


ROWS = {"qd-quality": sphere, "qd-maze": maze}
