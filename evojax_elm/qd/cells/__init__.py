"""Ways to divide descriptor space."""

from evojax_elm.qd.cells.cvt import CVT
from evojax_elm.qd.cells.grid import Grid
from evojax_elm.qd.cells.protocol import Cells
from evojax_elm.qd.cells.unstructured import Unstructured

__all__ = ["CVT", "Cells", "Grid", "Unstructured"]
