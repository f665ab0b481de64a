"""The numbers of one fixed graph, so that an evolution strategy can polish what NEAT found."""

from typing import ClassVar

import jax
import numpy as np
from jax import Array

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.network import Network
from evojax_elm.core.spec import NetworkSpec, Spec, check_sizes
from evojax_elm.encodings.graph.encoding import develop
from evojax_elm.encodings.graph.genome import GraphGenome
from evojax_elm.encodings.real import RealEncoding


class Weights(RealEncoding):
    """The weights of a graph's enabled connections and the biases of its nodes.

    The search starts from the graph's own. A genome is `{"weights": ..., "biases": ...}`.
    """

    accepts: ClassVar[type[Spec]] = NetworkSpec

    graph: GraphGenome
    _connections: Array | np.ndarray | None = None
    _nodes: Array | np.ndarray | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.graph, GraphGenome) or self.graph.nodes.mask.ndim != 1:
            raise ConfigurationError("Weights.graph must be one graph, such as result.best.genome")
        links = self.graph.connections
        self._set(
            _connections=np.flatnonzero(links.mask & links.enabled),
            _nodes=np.flatnonzero(self.graph.nodes.mask),
        )

    def sample(self, key: Array, spec: NetworkSpec) -> dict[str, Array]:
        return {
            "weights": self.graph.connections.weight[self._connections],
            "biases": self.graph.nodes.bias[self._nodes],
        }

    def to_graph(self, genome: dict[str, Array]) -> GraphGenome:
        """The graph with these numbers."""
        graph = jax.tree.map(jax.numpy.asarray, self.graph)
        weight = graph.connections.weight.at[self._connections].set(genome["weights"])
        bias = graph.nodes.bias.at[self._nodes].set(genome["biases"])
        return graph.replace(
            connections=graph.connections.replace(weight=weight),
            nodes=graph.nodes.replace(bias=bias),
        )

    def develop(self, genome: dict[str, Array], spec: NetworkSpec | None = None) -> Network:
        return develop(self.to_graph(genome))

    def check_spec(self, spec: Spec, task: str = "the task") -> None:
        super().check_spec(spec, task)
        assert isinstance(spec, NetworkSpec)
        check_sizes("the graph", self.graph.signature.sizes, spec, task)
