"""Thirty-two whole runs, over seeds and a mutation rate, as one compiled program."""

import jax

import evojax_elm as ex

task = ex.tasks.XOR()
rates = {"algorithm.encoding.variation.mutation.add_node": [0.0, 0.2]}
found = ex.sweep(ex.NEAT(), task, jax.random.key(0), generations=10, seeds=16, vary=rates)
for setting, fitness in zip(found.settings, found.best.fitness, strict=True):
    print(f"with {setting}, the number of runs that solve XOR is {(fitness >= task.target).sum()}")
