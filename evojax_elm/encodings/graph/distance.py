"""The compatibility distance between two graphs."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from evojax_elm.core.settings import NonNegative, Settings
from evojax_elm.core.trees import take
from evojax_elm.encodings.graph.align import align
from evojax_elm.encodings.graph.genome import GraphGenome


class GraphDistance(Settings):
    """δ = disjoint · D + weight · W (Stanley and Miikkulainen, 2002).

    D counts the connections that only one genome has; hashed ids have no age, so none are
    "excess". W is the mean absolute difference of the shared weights and biases, a bias being the
    weight of the paper's bias link. A different response or time constant adds its difference to
    the bias's, and a different activation or aggregation adds 1.
    """

    disjoint: NonNegative = 1.0
    weight: NonNegative = 0.5

    def __call__(self, first: GraphGenome, second: GraphGenome) -> Array:
        links, nodes = compared(first, second)
        gap = (links.gap + nodes.gap) / (links.shared + nodes.shared)
        return self.disjoint * links.disjoint + self.weight * gap


class Comparison(NamedTuple):
    """Of two genomes' connections, or of their nodes."""

    shared: Array
    disjoint: Array
    most: Array  # The genes of the genome that has more.
    gap: Array  # Summed over the shared genes.


def compared(
    first: GraphGenome, second: GraphGenome, switched: Array | float | None = None
) -> tuple[Comparison, Comparison]:
    """`switched` is the gap between an enabled connection and a disabled one."""

    def comparison(mine: Any, theirs: Any, numbers: Any, choices: dict[str, Any]) -> Comparison:
        is_shared, index = align(mine, theirs)
        other = take(theirs, index)
        gap: Any = sum(jnp.abs(getattr(mine, name) - getattr(other, name)) for name in numbers)
        gap += sum(x * (getattr(mine, name) != getattr(other, name)) for name, x in choices.items())
        shared, sizes = is_shared.sum(), (mine.mask.sum(), theirs.mask.sum())
        total = jnp.where(is_shared, gap, 0).sum()
        return Comparison(shared, sizes[0] + sizes[1] - 2 * shared, jnp.maximum(*sizes), total)

    switches = {} if switched is None else {"enabled": switched}
    functions = {"activation": 1, "aggregation": 1}
    return (
        comparison(first.connections, second.connections, ["weight"], switches),
        comparison(first.nodes, second.nodes, first.nodes.numbers, functions),
    )
