"""The compatibility distance between two graphs."""

import jax.numpy as jnp
from jax import Array

from evojax_elm.core.settings import NonNegative, Settings
from evojax_elm.encodings.graph.align import align
from evojax_elm.encodings.graph.genome import GraphGenome


class GraphDistance(Settings):
    """δ = disjoint · D + weight · W (Stanley and Miikkulainen, 2002).

    D counts the connections that only one genome has; hashed ids have no age, so none are
    "excess". W is the mean absolute difference of the shared weights and biases, a bias being the
    weight of the paper's bias link. A different response adds its difference to the bias's, and a
    different activation or aggregation adds 1.
    """

    disjoint: NonNegative = 1.0
    weight: NonNegative = 0.5

    def __call__(self, first: GraphGenome, second: GraphGenome) -> Array:
        links, other_links = first.connections, second.connections
        shared_link, index = align(links, other_links)
        link_gap = jnp.abs(links.weight - other_links.weight[index])

        nodes, other_nodes = first.nodes, second.nodes
        shared_node, index = align(nodes, other_nodes)
        node_gap = (
            jnp.abs(nodes.bias - other_nodes.bias[index])
            + jnp.abs(nodes.response - other_nodes.response[index])
            + (nodes.activation != other_nodes.activation[index])
            + (nodes.aggregation != other_nodes.aggregation[index])
        )

        shared_links = shared_link.sum()
        disjoint = links.mask.sum() + other_links.mask.sum() - 2 * shared_links
        gap = jnp.where(shared_link, link_gap, 0).sum() + jnp.where(shared_node, node_gap, 0).sum()
        return self.disjoint * disjoint + self.weight * gap / (shared_links + shared_node.sum())
