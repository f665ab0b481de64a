"""Drive NEAT by hand, with fitness from NumPy, as any outside simulator would give it."""

import jax
import numpy as np

import evojax_elm as ex

x = np.linspace(-np.pi, np.pi, 32)[:, None]
neat = ex.NEAT()
key, init_key = jax.random.split(jax.random.key(0))
state = neat.init(init_key, ex.NetworkSpec(inputs=1, outputs=1))


@jax.jit
def outputs(state, candidates):
    return jax.vmap(lambda candidate: neat.develop(state, candidate)(x))(candidates)


for _ in range(100):
    key, ask_key, tell_key = jax.random.split(key, 3)
    candidates, state = neat.ask(ask_key, state)
    fitness = -np.mean((np.asarray(outputs(state, candidates)) - np.sin(x)) ** 2, axis=(1, 2))
    state, metrics = neat.tell(tell_key, state, candidates, fitness)
    if neat.crowded(state):
        state = neat.grow(state)

print(f"with {metrics['species']} species, the squared error on a sine is {-fitness.max():.4f}")
