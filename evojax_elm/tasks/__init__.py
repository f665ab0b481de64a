"""Tasks: ready-made ones, and the ways to bring your own."""

from evojax_elm.tasks.acrobot import Acrobot
from evojax_elm.tasks.actions import Continuous, Discrete
from evojax_elm.tasks.bbob import BBOB
from evojax_elm.tasks.cartpole import CartPole
from evojax_elm.tasks.control import Control
from evojax_elm.tasks.double_pole import DoublePole
from evojax_elm.tasks.episodic import Behaviour
from evojax_elm.tasks.function import maximize, minimize
from evojax_elm.tasks.gymnasium import Gymnasium
from evojax_elm.tasks.gymnax import Gymnax
from evojax_elm.tasks.image import ImageOptim
from evojax_elm.tasks.landscapes import (
    FunctionOptim,
    PlanarArm,
    ProjectedRastrigin,
    ProjectedSphere,
)
from evojax_elm.tasks.match_string import MatchString
from evojax_elm.tasks.maze import Maze
from evojax_elm.tasks.mountain_car import MountainCarContinuous
from evojax_elm.tasks.mujoco import Brax, Playground
from evojax_elm.tasks.normalisation import Moments, Normalised
from evojax_elm.tasks.parity import XOR, Parity
from evojax_elm.tasks.pattern import Pattern
from evojax_elm.tasks.pendulum import Pendulum
from evojax_elm.tasks.sodarace import Sodarace
from evojax_elm.tasks.supervised import Supervised
from evojax_elm.tasks.swing_up import CartPoleSwingUp

__all__ = [
    "BBOB",
    "XOR",
    "Acrobot",
    "Behaviour",
    "Brax",
    "CartPole",
    "CartPoleSwingUp",
    "Continuous",
    "Control",
    "Discrete",
    "DoublePole",
    "FunctionOptim",
    "Gymnasium",
    "Gymnax",
    "ImageOptim",
    "MatchString",
    "Maze",
    "Moments",
    "MountainCarContinuous",
    "Normalised",
    "Parity",
    "Pattern",
    "Pendulum",
    "PlanarArm",
    "Playground",
    "ProjectedRastrigin",
    "ProjectedSphere",
    "Sodarace",
    "Supervised",
    "maximize",
    "minimize",
]
