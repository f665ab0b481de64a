"""Bring your own JAX environment: park a point mass at the origin."""

import jax
import jax.numpy as jnp

import evojax_elm as ex


class Parking(ex.tasks.Control):
    max_steps: int = ex.static(60)
    dt: float = 0.1

    actions = ex.tasks.Continuous(shape=(), bounds=(-2, 2))

    def reset(self, key):
        state = jax.random.uniform(key, minval=-1, maxval=1), 0.0
        return state, state

    def step(self, key, state, action):
        position, velocity = state
        velocity += self.dt * action
        position += self.dt * velocity
        state = position, velocity
        return state, state, -jnp.abs(position), False


if __name__ == "__main__":
    task = Parking(episodes=4)
    ex.check_task(task)
    result = ex.run(ex.NEAT(), task, jax.random.key(0), generations=30)
    print(f"the best controller's mean return is {result.best.fitness:.2f}")
