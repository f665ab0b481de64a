"""NEAT finds a topology, and CMA-ES polishes its weights."""

import jax

import evojax_elm as ex

task, key = ex.tasks.XOR(), jax.random.key(0)
found = ex.run(ex.NEAT(), task, key, generations=100, target=task.target).best
print(f"NEAT {found.fitness:.4f}")

weights = ex.graph.Weights(graph=found.genome)
polished = ex.run(ex.CMAES(encoding=weights), task, key, generations=100).best
print(f"polished {polished.fitness:.4f}")

graph = weights.to_graph(polished.genome)  # For `ex.graph.to_dict`, say.
