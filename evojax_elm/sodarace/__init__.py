"""Sodarace: walkers made of point masses and oscillating springs."""

from evojax_elm.sodarace.encoding import Walkers, WalkerSpec
from evojax_elm.sodarace.physics import Motion, simulate
from evojax_elm.sodarace.terrain import Hills
from evojax_elm.sodarace.walker import Walker

__all__ = ["Hills", "Motion", "Walker", "WalkerSpec", "Walkers", "simulate"]
