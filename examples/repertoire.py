"""An archive of ways to hold an arm, from which a pose is looked up for any point."""

import jax
import numpy as np

import evojax_elm as ex

algorithm = ex.MAPElites(cells=ex.CVT(num_cells=2000))
result = ex.run(algorithm, ex.tasks.PlanarArm(joints=8), jax.random.key(0), generations=1000)
archive = result.state.archive
print(f"coverage {archive.coverage:.2f}")

point = np.array([0.3, -0.6])
elite = archive.nearest(point)
print(f"the nearest pose misses by {np.linalg.norm(elite.descriptor - point):.3f}")
