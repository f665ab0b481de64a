"""`sweep` on a host task: one run after another, on one pool for each setting."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jax import Array

from evojax_elm.core.algorithm import Algorithm
from evojax_elm.core.host import HostTask
from evojax_elm.core.trees import pad_to
from evojax_elm.engine.budget import Budget
from evojax_elm.engine.devices import Devices
from evojax_elm.engine.host.loop import HostLoop
from evojax_elm.engine.host.pool import ProcessPool
from evojax_elm.engine.result import Best, Checkpoint, expressed


def swept_on_host(
    variants: Sequence[Any], key: Array, generations: int, seeds: int, batch_size: int | None
) -> tuple[Best, dict[str, np.ndarray]]:
    """With the leading axes [variant, seed]. A variant is an algorithm and a task."""
    runs = [
        (variant, last)
        for variant in variants
        for last in _runs(variant[0], variant[1], key, generations, seeds, batch_size)
    ]
    genomes = (last.best.genome for _, last in runs)
    roomiest = jax.tree.map(lambda *leaves: max(leaves, key=np.size), *genomes)

    def outcome(algorithm: Algorithm, task: HostTask, last: Checkpoint) -> Any:
        genome = jax.tree.map(lambda x, like: pad_to(x, like.shape), last.best.genome, roomiest)
        best = expressed(algorithm, task, last.state, last.best.replace(genome=genome))
        return best, last.history

    def stacked(*leaves: Any) -> np.ndarray:
        return np.reshape(leaves, (len(variants), seeds, *leaves[0].shape))

    return jax.tree.map(stacked, *(outcome(variant[0], variant[1], last) for variant, last in runs))


def _runs(
    algorithm: Algorithm,
    task: HostTask,
    key: Array,
    generations: int,
    seeds: int,
    batch_size: int | None,
) -> Iterator[Checkpoint]:
    budget = Budget.of(algorithm.population_size, generations=generations)
    with contextlib.closing(ProcessPool(task)) as pool:
        for seed in range(seeds):
            start = jax.random.fold_in(key, seed), None
            loop = HostLoop(
                algorithm, task, *start, budget, batch_size, Devices(None), None, pool=pool
            )
            while loop.generations < generations:
                loop.advance(1, meanwhile=lambda: None)
            yield loop.checkpoint("generations")
