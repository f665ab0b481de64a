"""Learning curves."""

from typing import Any

import numpy as np

from evojax_elm.engine.result import Result
from evojax_elm.plot.canvas import panels

_FITNESS = {
    "mean_fitness": "mean",
    "best_fitness": "best of the generation",
    "score": "best so far",
}
_DIAGNOSTICS = ("coverage", "qd_score", "sigma", "species", "hidden_nodes", "connections")


def curves(result: Result) -> Any:
    """Fitness by generation, and a panel for each of the family's main diagnostics."""
    history = {name: np.asarray(values) for name, values in result.history.items()}
    names = [name for name in _DIAGNOSTICS if name in history]
    figure, (fitness, *others) = panels(1 + len(names), 2 if len(names) == 3 else 3, (4.5, 3.2))
    generation = np.arange(1, len(history["score"]) + 1)
    style = {"marker": "." if len(generation) < 20 else "", "linewidth": 1}
    for name, label in _FITNESS.items():
        fitness.plot(generation, history[name], label=label, **style)
    fitness.set(xlabel="generation", ylabel="fitness")
    fitness.legend()

    # A cost that falls by orders of magnitude would otherwise look solved at once.
    costs = -history["score"][np.isfinite(history["score"])]
    if (costs > 0).any() and costs.min() >= 0 and costs.max() > 1000 * costs[costs > 0].min():
        fitness.set_yscale("symlog", linthresh=costs[costs > 0].min())
        fitness.set_ylim(top=0)
    for axes, name in zip(others, names, strict=True):
        axes.plot(generation, history[name], **style)
        axes.set(xlabel="generation", ylabel=name.replace("qd", "QD").replace("_", " "))
        axes.set_yscale("log" if name == "sigma" and history[name].min() > 0 else "linear")
    return figure
