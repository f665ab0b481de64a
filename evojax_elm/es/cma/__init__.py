"""Covariance matrix adaptation: one update, for three shapes of covariance."""

from evojax_elm.es.cma.restarts import BIPOP, IPOP
from evojax_elm.es.cma.strategies import CMAES, LMMAES, SepCMAES

__all__ = ["BIPOP", "CMAES", "IPOP", "LMMAES", "SepCMAES"]
