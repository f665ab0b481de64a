"""Pictures that a network paints, for a person to judge."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.core.batches import map_in_batches
from evojax_elm.core.evaluation import Evaluation
from evojax_elm.core.network import Network
from evojax_elm.core.spec import NetworkSpec
from evojax_elm.core.task import Task

_JUDGED_SIDE, _BLOCKS, _PIXELS_AT_ONCE = 12, 3, 1024


class Pattern(Task):
    """A network maps (x, y, distance from the centre) to (red, green, blue), as in Picbreeder.

    Fitness is the picture's contrast, up to 0.1, so it only keeps blank ones away. The descriptor
    is the mean colour of 3 × 3 blocks, and how much neighbours differ across and down.
    """

    @property
    def spec(self) -> NetworkSpec:
        size = 3 * _BLOCKS**2 + 2
        bounds = np.zeros(size), np.ones(size)
        return NetworkSpec(inputs=3, outputs=3, squash="sigmoid", descriptor_bounds=bounds)

    @property
    def footprint(self) -> int:
        return 32 * _JUDGED_SIDE**2

    def picture(self, network: Network, side: int = 256) -> Array:
        """[side, side, 3], from 0 to 1."""
        y, x = (2 * (np.indices((side, side)).reshape(2, -1) + 0.5) / side - 1).astype(np.float32)
        paint = jax.vmap(lambda point: network.step(network.initial_carry(), point)[1])
        colours = map_in_batches(paint, jnp.stack([x, y, np.hypot(x, y)], 1), _PIXELS_AT_ONCE)
        return colours.clip(0, 1).reshape(side, side, 3)

    def evaluate(self, key: Array, phenotype: Network) -> Evaluation:
        picture, block = self.picture(phenotype, _JUDGED_SIDE), _JUDGED_SIDE // _BLOCKS
        colours = picture.reshape(_BLOCKS, block, _BLOCKS, block, 3).mean((1, 3)).ravel()
        edges = jnp.stack([4 * jnp.abs(jnp.diff(picture, axis=x)).mean() for x in (1, 0)]).clip(
            0, 1
        )
        contrast = jnp.minimum(picture.std((0, 1)).mean(), 0.1)
        return Evaluation(fitness=contrast, descriptor=jnp.concatenate([colours, edges]))
