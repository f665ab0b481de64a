"""Pictures of results. They need the `plot` extra. Each function returns a Matplotlib figure."""

from evojax_elm.plot.curves import curves, species, sweep
from evojax_elm.plot.episode import episode
from evojax_elm.plot.gallery import gallery
from evojax_elm.plot.heat_map import heat_map
from evojax_elm.plot.pictures import image_grid
from evojax_elm.plot.saving import save_all
from evojax_elm.plot.walkers import walker_gif

__all__ = [
    "curves",
    "episode",
    "gallery",
    "heat_map",
    "image_grid",
    "save_all",
    "species",
    "sweep",
    "walker_gif",
]
