"""A policy's network as a picture."""

from typing import Any

import numpy as np

from evojax_elm.core.extras import require
from evojax_elm.export.plan import CARRY, INPUTS, Place, Plan
from evojax_elm.plot.canvas import panels

_MOST_LINES, _MOST_ARCS, _MOST_LABELS, _LONGEST_LABEL = 3000, 300, 32, 24
_POSITIVE, _NEGATIVE = (0.13, 0.4, 0.67), (0.8, 0.25, 0.15)


def drawing(plan: Plan) -> Any:
    """Blue weights are positive and red ones negative. Dashed arcs read the previous step."""
    points, columns = _layout(plan)
    tallest = max(map(len, columns))
    size = min(3 + 1.3 * len(columns), 16), np.clip(1.6 + 0.45 * tallest, 3, 10)
    figure, (axes,) = panels(1, 1, size)
    links = [
        (block.weights[row, column], block.sources[row], (number, column))
        for number, block in enumerate(plan.blocks)
        for row, column in np.argwhere(block.is_connected).tolist()
    ]
    links.sort(key=lambda link: -abs(link[0]))
    _draw_links(axes, plan, points, links)

    names = {(INPUTS, at): name for at, name in enumerate(plan.document.inputs)}
    names |= dict(zip(plan.outputs, plan.document.outputs, strict=True))
    area = min(260, (45 * size[1] / tallest) ** 2)
    for column in columns:
        for place in column if len(column) <= _MOST_LABELS else ():
            _label(axes, plan, place, points[place], names.get(place))
        colours = ["#234" if place in names else "white" for place in column]
        where = np.array([points[place] for place in column]).T
        axes.scatter(
            *where, s=area, c=colours, edgecolors="#234", linewidths=min(area / 40, 1), zorder=3
        )
    hidden = len(points) - len(names)
    shown = f", of which the {_MOST_LINES:,} strongest are drawn" * (len(links) > _MOST_LINES)
    axes.set_title(f"Hidden nodes {hidden:,}, connections {len(links):,}{shown}", fontsize="medium")
    axes.set(xlim=(-0.6, len(columns) - 0.4), ylim=(-0.05, 1.05))
    axes.set_axis_off()
    return figure


def _layout(plan: Plan) -> tuple[dict[Place, tuple[float, float]], list[list[Place]]]:
    depths = {(INPUTS, at): 0 for at in range(len(plan.document.inputs))}
    for number, block in enumerate(plan.blocks):
        for column, is_source in enumerate(block.is_connected.T):
            before = (depths.get(block.sources[row], 0) for row in np.flatnonzero(is_source))
            depths[number, column] = 1 + max(before, default=0)
    for place in plan.outputs:
        del depths[place]
    levels = sorted(set(depths.values()))
    columns = [*([x for x in depths if depths[x] == level] for level in levels), plan.outputs]
    points = {
        # Every other hidden column is shifted, so that long links pass between nodes.
        place: (x, 1 - (row + 0.5 + 0.25 * (0 < x < len(levels)) * (-1) ** x) / len(column))
        for x, column in enumerate(columns)
        for row, place in enumerate(column)
    }
    return points, columns  # type: ignore[return-value]


def _draw_links(axes: Any, plan: Plan, points: dict[Place, Any], links: list[Any]) -> None:
    strongest = (abs(links[0][0]) if links else 0) or 1
    thickest = np.clip(30 / np.sqrt(len(links) + 1), 0.6, 3.5)

    def style(weight: float) -> tuple[Any, float]:
        share = np.sqrt(abs(weight) / strongest)
        return (
            *(_POSITIVE if weight >= 0 else _NEGATIVE),
            0.2 + 0.6 * share,
        ), 0.3 + thickest * share

    straight = [link for link in links[:_MOST_LINES] if link[1][0] != CARRY]
    axes.add_collection(
        require("matplotlib.collections", "plot").LineCollection(
            [(points[source], points[target]) for _, source, target in straight],
            colors=[style(link[0])[0] for link in straight],
            linewidths=[style(link[0])[1] for link in straight],
        )
    )
    for weight, (_, kept), target in [x for x in links if x[1][0] == CARRY][:_MOST_ARCS]:
        (colour, width), source = style(weight), points[plan.kept[kept]]
        if source == points[target]:
            axes.scatter(
                *source,
                s=750,
                facecolors="none",
                edgecolors=[colour],
                linewidths=width,
                linestyles="--",
            )
            continue
        line = {"color": colour, "linewidth": width, "linestyle": "--", "shrinkB": 10}
        bend = {"arrowstyle": "->", "connectionstyle": "arc3,rad=0.3"}
        axes.annotate("", points[target], source, arrowprops=line | bend)


def _label(axes: Any, plan: Plan, place: Place, point: Any, name: str | None) -> None:
    words = {"textcoords": "offset points", "parse_math": False, "zorder": 4}
    if name is not None:
        name = "".join(filter(str.isprintable, name))[:_LONGEST_LABEL]
        offset, side = (-14, "right") if place[0] == INPUTS else (16, "left")
        axes.annotate(name, point, (offset, 0), ha=side, va="center", **words)
    if place[0] != INPUTS:
        block = plan.blocks[place[0]]
        kind = block.activation + f" of {block.aggregation}" * (block.aggregation != "sum")
        axes.annotate(kind, point, (0, -19), ha="center", fontsize="x-small", color="#555", **words)
