"""Swing up gymnax's Acrobot. Needs the `gymnax` extra."""

import jax

import evojax_elm as ex

task = ex.tasks.Gymnax(name="Acrobot-v1")
result = ex.run(ex.NEAT(), task, jax.random.key(0), generations=200, target=-85)

keys = jax.random.split(jax.random.key(1), 1000)
returns = jax.vmap(lambda key: task.evaluate(key, result.best.phenotype).fitness)(keys)
print(f"after {result.generations} generations, 1,000 fresh episodes average {returns.mean():.1f}")
