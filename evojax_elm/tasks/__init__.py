"""Tasks: ready-made ones, and the ways to bring your own."""

from evojax_elm.tasks.acrobot import Acrobot
from evojax_elm.tasks.actions import Continuous, Discrete
from evojax_elm.tasks.bbob import BBOB
from evojax_elm.tasks.cartpole import CartPole
from evojax_elm.tasks.control import Control
from evojax_elm.tasks.double_pole import DoublePole
from evojax_elm.tasks.function import maximize, minimize
from evojax_elm.tasks.gymnasium import Gymnasium
from evojax_elm.tasks.gymnax import Gymnax
from evojax_elm.tasks.mountain_car import MountainCarContinuous
from evojax_elm.tasks.mujoco import Brax, Playground
from evojax_elm.tasks.normalisation import Moments, Normalised
from evojax_elm.tasks.parity import XOR, Parity
from evojax_elm.tasks.pendulum import Pendulum
from evojax_elm.tasks.supervised import Supervised
from evojax_elm.tasks.swing_up import CartPoleSwingUp

__all__ = [
    "BBOB",
    "XOR",
    "Acrobot",
    "Brax",
    "CartPole",
    "CartPoleSwingUp",
    "Continuous",
    "Control",
    "Discrete",
    "DoublePole",
    "Gymnasium",
    "Gymnax",
    "Moments",
    "MountainCarContinuous",
    "Normalised",
    "Parity",
    "Pendulum",
    "Playground",
    "Supervised",
    "maximize",
    "minimize",
]
