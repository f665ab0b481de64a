"""NEAT and its parts."""

from evojax_elm.neat.algorithm import NEAT, NEATState
from evojax_elm.neat.presets import paper
from evojax_elm.neat.selection import Selection
from evojax_elm.neat.speciation import Lineage, Speciation, ThresholdSpeciation
from evojax_elm.neat.species import Species

__all__ = [
    "NEAT",
    "Lineage",
    "NEATState",
    "Selection",
    "Speciation",
    "Species",
    "ThresholdSpeciation",
    "paper",
]
