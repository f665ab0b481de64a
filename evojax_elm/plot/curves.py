"""Learning curves."""

from typing import Any

import numpy as np

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.extras import require
from evojax_elm.core.settings import checked
from evojax_elm.core.trees import take
from evojax_elm.engine.result import Result
from evojax_elm.engine.summary import Comparison, Sweep, median_interval
from evojax_elm.plot.canvas import panels

_FITNESS = {
    "mean_fitness": "mean",
    "best_fitness": "best of the generation",
    "score": "best so far",
}
_DIAGNOSTICS = (
    "coverage",
    "qd_score",
    "program_score",
    "sigma",
    "species",
    "hidden_nodes",
    "connections",
)
_MOST_COLUMNS = 400


def curves(result: Result) -> Any:
    """Fitness by generation, and a panel for each of the family's main diagnostics."""
    history = {
        name: np.asarray(values)
        for name, values in checked("result", Result, result).history.items()
    }
    names = [name for name in _DIAGNOSTICS if name in history]
    figure, (fitness, *others) = panels(1 + len(names), 2 if len(names) == 3 else 3, (4.5, 3.2))
    generation = np.arange(1, len(history["score"]) + 1)
    style = {"marker": "." if len(generation) < 20 else "", "linewidth": 1}
    for name, label in _FITNESS.items():
        fitness.plot(generation, history[name], label=label, **style)
    fitness.set(xlabel="generation", ylabel="fitness")
    fitness.legend()

    _scale_costs(fitness, history["score"])
    for axes, name in zip(others, names, strict=True):
        axes.plot(generation, history[name], **style)
        axes.set(xlabel="generation", ylabel=_label(name))
        axes.set_yscale("log" if name == "sigma" and history[name].min() > 0 else "linear")
    return figure


def species(result: Result) -> Any:
    """Each of NEAT's species as a band, as wide as it has members."""
    if "species_sizes" not in checked("result", Result, result).history:
        raise ConfigurationError("this result has no species; run NEAT")
    stride = -(-result.generations // _MOST_COLUMNS)
    ids, sizes = (np.asarray(result.history[f"species_{x}"])[::stride] for x in ("ids", "sizes"))
    names, bands = np.unique(ids, return_inverse=True)
    table = np.zeros((len(names), len(ids)))
    np.add.at(table, (bands.reshape(ids.shape), np.arange(len(ids))[:, None]), sizes)
    figure, (axes,) = panels(1, 1, (9, 3.2))
    colours = require("matplotlib", "plot").colormaps["tab20"](names % 20)
    axes.stackplot(1 + stride * np.arange(len(ids)), table, colors=colours, step="mid", linewidth=0)
    axes.set(xlabel="generation", ylabel="members")
    axes.margins(0)
    return figure


def sweep(found: Sweep | Comparison) -> Any:
    """The median over the seeds of each setting or algorithm, within the band of its interval."""
    unit, lines = _lines(found)
    names = [x for x in ("score", "coverage", "qd_score") if any(x in own for *_, own in lines)]
    figure, panel = panels(len(names), 3, (6, 4))
    for axes, name in zip(panel, names, strict=True):
        medians = []
        for number, (label, stride, history) in enumerate(lines):
            if name in history:
                median, low, high, _ = median_interval(history[name])
                x, colour = stride * np.arange(1, len(median) + 1), f"C{number}"
                axes.plot(x, median, label=label, color=colour, linewidth=1)
                axes.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0)
                medians.append(median)
        axes.set(xlabel=unit, ylabel=_label(name))
        _scale_costs(axes, np.concatenate(medians))
    panel[0].legend(fontsize="small")
    return figure


def _lines(found: Sweep | Comparison) -> tuple[str, list[tuple[str, int, dict[str, Any]]]]:
    """The unit of x; and each line's label, units a generation, and history by seed."""
    if isinstance(found, Comparison):
        sweeps = found.sweeps.items()
        return "evaluations", [(name, x.population_size, take(x.history, 0)) for name, x in sweeps]
    labels = (
        ", ".join(f"{key.partition('.')[2]} {value:g}" for key, value in setting.items())
        for setting in checked("the sweep", Sweep, found).settings
    )
    return "generation", [(x or "median", 1, take(found.history, i)) for i, x in enumerate(labels)]


def _scale_costs(axes: Any, scores: np.ndarray) -> None:
    """A cost that falls by orders of magnitude would otherwise look solved at once."""
    costs = -scores[np.isfinite(scores)]
    if (costs > 0).any() and costs.min() >= 0 and costs.max() > 1000 * costs[costs > 0].min():
        axes.set_yscale("symlog", linthresh=costs[costs > 0].min())
        axes.set_ylim(top=0)


def _label(name: str) -> str:
    return name.replace("qd", "QD").replace("_", " ")
