"""Quality diversity: the best individual for each kind of behaviour."""

from evojax_elm.qd.archive import Archive, Elite
from evojax_elm.qd.cells import CVT, Cells, Grid, Unstructured
from evojax_elm.qd.cma_mae import CMAMAE
from evojax_elm.qd.cma_me import CMAME
from evojax_elm.qd.cma_mega import CMAMEGA
from evojax_elm.qd.map_elites import MAPElites
from evojax_elm.variation import Gaussian, IsoLine, Mixed

__all__ = [
    "CMAMAE",
    "CMAME",
    "CMAMEGA",
    "CVT",
    "Archive",
    "Cells",
    "Elite",
    "Gaussian",
    "Grid",
    "IsoLine",
    "MAPElites",
    "Mixed",
    "Unstructured",
]
