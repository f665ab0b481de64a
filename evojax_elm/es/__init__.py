"""Evolution strategies: searches over real numbers."""

from evojax_elm.es.adaptive import AdaptiveES
from evojax_elm.es.ars import ARS
from evojax_elm.es.cma import BIPOP, CMAES, IPOP, LMMAES, SepCMAES
from evojax_elm.es.differential import DifferentialEvolution
from evojax_elm.es.diffusion_evolution import DiffusionEvolution
from evojax_elm.es.low_rank import LowRankES
from evojax_elm.es.open_es import OpenES
from evojax_elm.es.pgpe import PGPE
from evojax_elm.es.simple_ga import SimpleGA
from evojax_elm.es.snes import SNES
from evojax_elm.es.strategy import Search, Strategy, StrategyState

__all__ = [
    "ARS",
    "BIPOP",
    "CMAES",
    "IPOP",
    "LMMAES",
    "PGPE",
    "SNES",
    "AdaptiveES",
    "DifferentialEvolution",
    "DiffusionEvolution",
    "LowRankES",
    "OpenES",
    "Search",
    "SepCMAES",
    "SimpleGA",
    "Strategy",
    "StrategyState",
]
