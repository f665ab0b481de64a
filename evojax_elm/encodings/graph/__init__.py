"""Networks whose topology evolves: the genome, its operators, and its phenotypes."""

from evojax_elm.encodings.graph.crossover import GraphCrossover
from evojax_elm.encodings.graph.distance import GraphDistance
from evojax_elm.encodings.graph.encoding import Capacity, Graph, develop
from evojax_elm.encodings.graph.files import read
from evojax_elm.encodings.graph.functions import ACTIVATIONS, AGGREGATIONS
from evojax_elm.encodings.graph.genome import CTRNN, GraphGenome
from evojax_elm.encodings.graph.mutation import GraphMutation, Perturbation
from evojax_elm.encodings.graph.plain import from_dict, to_dict
from evojax_elm.encodings.graph.starts import Dense, FanIn, Layered, Minimal, Normal, Sparse, Start
from evojax_elm.encodings.graph.variation import GraphVariation
from evojax_elm.encodings.graph.weights import Weights

__all__ = [
    "ACTIVATIONS",
    "AGGREGATIONS",
    "CTRNN",
    "Capacity",
    "Dense",
    "FanIn",
    "Graph",
    "GraphCrossover",
    "GraphDistance",
    "GraphGenome",
    "GraphMutation",
    "GraphVariation",
    "Layered",
    "Minimal",
    "Normal",
    "Perturbation",
    "Sparse",
    "Start",
    "Weights",
    "develop",
    "from_dict",
    "read",
    "to_dict",
]
