"""Sampling diffusion and flow models, and steering them towards a reward."""

from evojax_elm.diffusion.adjoint import adjoint_matching
from evojax_elm.diffusion.controller import Controller
from evojax_elm.diffusion.environment import Environment
from evojax_elm.diffusion.film import film_mlp
from evojax_elm.diffusion.handwriting import digits
from evojax_elm.diffusion.layout import Layout
from evojax_elm.diffusion.mixture import GaussianMixture
from evojax_elm.diffusion.models import BaseModel, Model, from_flax
from evojax_elm.diffusion.pretrained import load_unet
from evojax_elm.diffusion.sample import Draws, Sample
from evojax_elm.diffusion.schedules import DDPM, Cosine, Linear, Schedule
from evojax_elm.diffusion.selection import Particles, best_of_n, smc, svdd
from evojax_elm.diffusion.tasks import ControlTask, NoiseTask
from evojax_elm.diffusion.training import train

__all__ = [
    "DDPM",
    "BaseModel",
    "ControlTask",
    "Controller",
    "Cosine",
    "Draws",
    "Environment",
    "GaussianMixture",
    "Layout",
    "Linear",
    "Model",
    "NoiseTask",
    "Particles",
    "Sample",
    "Schedule",
    "adjoint_matching",
    "best_of_n",
    "digits",
    "film_mlp",
    "from_flax",
    "load_unet",
    "smc",
    "svdd",
    "train",
]
