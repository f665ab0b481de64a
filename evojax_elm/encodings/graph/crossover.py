"""Crossover of two graphs by aligned genes."""

import jax.numpy as jnp
from jax import Array

from evojax_elm.core.random import choose, uniform
from evojax_elm.core.settings import NonNegative, Probability, Settings
from evojax_elm.encodings.graph.align import align
from evojax_elm.encodings.graph.genome import Connections, GraphGenome, Nodes

_LINK_FIELDS = ("weight", "enabled")


class GraphCrossover(Settings):
    """The child has the fitter parent's structure; a gene that both have comes from either.

    Attributes:
        rate: The share of children that have two parents.
        blend: The share of those whose numbers lie on the line through both parents' instead.
        reach: How far beyond the fitter parent that line extends, in units of their difference.
            At the other end it stops at their midpoint.
    """

    rate: Probability = 0.9
    blend: Probability = 0.7
    reach: NonNegative = 1.0

    def __call__(self, key: Array, fitter: GraphGenome, other: GraphGenome) -> GraphGenome:
        longest = max(len(fitter.connections.mask), len(fitter.nodes.mask))
        draws = uniform(key, 3 + longest)
        mating, blending, position = draws[:3]
        # One draw holds two independent coins: for a connection, and for a node.
        coins = choose(draws[3:], 4)
        mates, blends = mating < self.rate, blending < self.blend
        towards_other = 0.5 - position * (0.5 + self.reach)

        def inherit[Genes: (Nodes, Connections)](
            heads: Array, own: Genes, theirs: Genes, fields: tuple[str, ...]
        ) -> Genes:
            shared, index = align(own, theirs)
            shared &= mates
            swapped = shared & ~blends & heads[: len(shared)]

            def mix(mine: Array, yours: Array) -> Array:
                if jnp.issubdtype(mine.dtype, jnp.floating):
                    mine = jnp.where(shared & blends, mine + towards_other * (yours - mine), mine)
                return jnp.where(swapped, yours, mine)

            return own.replace(
                **{name: mix(getattr(own, name), getattr(theirs, name)[index]) for name in fields}
            )

        node_fields = (*fitter.nodes.numbers, "activation", "aggregation")
        return fitter.replace(
            connections=inherit(coins < 2, fitter.connections, other.connections, _LINK_FIELDS),
            nodes=inherit(coins % 2 == 0, fitter.nodes, other.nodes, node_fields),
        )
