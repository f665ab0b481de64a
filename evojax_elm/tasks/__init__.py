"""Tasks: ready-made ones, and the ways to bring your own."""

from evojax_elm.tasks.actions import Continuous, Discrete
from evojax_elm.tasks.cartpole import CartPole
from evojax_elm.tasks.control import Control
from evojax_elm.tasks.double_pole import DoublePole
from evojax_elm.tasks.function import maximize, minimize
from evojax_elm.tasks.gymnax import Gymnax
from evojax_elm.tasks.parity import XOR, Parity
from evojax_elm.tasks.supervised import Supervised

__all__ = [
    "XOR",
    "CartPole",
    "Continuous",
    "Control",
    "Discrete",
    "DoublePole",
    "Gymnax",
    "Parity",
    "Supervised",
    "maximize",
    "minimize",
]
