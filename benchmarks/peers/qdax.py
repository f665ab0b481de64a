"""QDax's MAP-Elites, with its own update in a scan."""

import functools
import math

import jax
import jax.numpy as jnp
from qdax.core.containers.mapelites_repertoire import compute_euclidean_centroids
from qdax.core.emitters.mutation_operators import isoline_variation
from qdax.core.emitters.standard_emitters import MixingEmitter
from qdax.core.map_elites import MAPElites

from benchmarks.qd.workloads import Workload


class Search:
    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        variation = functools.partial(
            isoline_variation,
            iso_sigma=workload.iso_sigma,
            line_sigma=0.2,
            minval=-math.pi,
            maxval=math.pi,
        )
        self.algorithm = MAPElites(
            scoring_function=lambda x, _: (*workload.evaluate(x, jnp), {}),
            emitter=MixingEmitter(lambda x, _: x, variation, 1.0, workload.population),
            metrics_function=lambda _: {},
        )

    def restart(self, seed: int) -> None:
        keys, workload = jax.random.split(jax.random.key(seed), 3), self.workload
        first = math.pi * jax.random.uniform(
            keys[0], (workload.population, workload.dims), minval=-1
        )
        centroids = compute_euclidean_centroids(workload.cells, -workload.reach, workload.reach)
        self.carry = *self.algorithm.init(first, centroids, keys[1])[:2], keys[2]

    def advance(self, generations: int) -> None:
        self.carry = jax.block_until_ready(self._scan(self.carry, generations))

    def score(self) -> float:
        fitness = self.carry[0].fitnesses
        return float(jnp.where(jnp.isfinite(fitness), fitness - self.workload.offset, 0).sum())

    def sizes(self) -> None:
        return None

    @functools.partial(jax.jit, static_argnums=(0, 2))
    def _scan(self, carry, generations):
        return jax.lax.scan(self.algorithm.scan_update, carry, length=generations)[0]
