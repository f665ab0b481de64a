"""The drivers: `step`, `evolve` and `run`. They know the protocols, and no algorithm or task."""
