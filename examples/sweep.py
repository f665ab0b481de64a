"""Thirty-two whole runs, over seeds and a mutation rate, as one compiled program."""

import jax
import jax.numpy as jnp

import evojax_elm as ex

task = ex.tasks.XOR()


def solves(key, add_node):
    variation = ex.graph.GraphVariation(mutation=ex.graph.GraphMutation(add_node=add_node))
    result = ex.evolve(ex.NEAT(variation=variation), task, key, generations=10)
    return result.best.fitness >= task.target


keys, rates = jax.random.split(jax.random.key(0), 16), jnp.array([0.0, 0.2])
solved = jax.jit(jax.vmap(jax.vmap(solves, (0, None)), (None, 0)))(keys, rates)
for rate, row in zip(rates, solved, strict=True):
    print(f"with add_node={rate:.1f}, the number of 16 runs that solve XOR is {row.sum()}")
