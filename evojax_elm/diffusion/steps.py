"""The integrator: one model call a step, and stable however few the steps.

With the predicted data x̂ held fixed, the equation is linear and a step is exact:
x′ = α′x̂ + β′(ρ(x − αx̂)/β + √(1 − ρ²) ξ), where ρ = exp(−∫σ²/(2β²) dt). Holding x̂ fixed loses
variance, so it is carried forward along its last change, as in DPM-Solver++(2M).
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.diffusion.schedules import Schedule

# At t = 0 the noise level is infinite, and a predicted noise says nothing about the data.
START = 0.02


class Step(NamedTuple):
    """The factor on each term of a step; in a table, of all the steps."""

    number: Array
    t: Array
    state: Array
    data: Array
    trend: Array
    control: Array
    noise: Array

    def move(self, x: Array, data: Array, last_data: Array, control: Array, noise: Array) -> Array:
        pulled = self.state * x + self.data * data + self.trend * (data - last_data)
        return pulled + self.control * control + self.noise * noise


def timesteps(count: int) -> Array:
    return jnp.asarray(np.linspace(START, 1, count + 1), float)


def duration(count: int) -> float:
    return (1 - START) / count


def step_table(schedule: Schedule, sigma: Array | float | None, count: int) -> Step:
    """`sigma` is a constant noise level, or None for the memoryless one."""
    t, dt, number = timesteps(count), duration(count), jnp.arange(count)
    alphas, betas = schedule.weights(t)
    alpha, beta, next_alpha, next_beta = alphas[:-1], betas[:-1], alphas[1:], betas[1:]

    rho = memoryless_rho = alpha * next_beta / (next_alpha * beta)
    if sigma is not None:
        # The last step ends at β = 0, where ρ does not matter.
        rho = jnp.exp(-jnp.square(sigma) * dt / (2 * beta * jnp.where(next_beta > 0, next_beta, 1)))
    kept = rho * next_beta / beta
    pull = next_alpha - kept * alpha
    first = number == 0
    return Step(
        number=number,
        t=t[:-1],
        # A path starts from pure noise, so the first step adds the data's share at `START`.
        state=jnp.where(first, kept * beta, kept),
        data=jnp.where(first, next_alpha, pull),
        # Half the last change, fading as the steps grow long beside the noise that is left.
        trend=jnp.where(first, 0, pull * jnp.sqrt(next_beta / beta) / 2),
        # The change of x̂ that shifts memoryless noise by u√dt. Then ½‖u‖²dt is exactly the
        # divergence of the steps taken, and no control can bring the cost below −log Z.
        control=pull * next_beta / next_alpha * jnp.sqrt(dt / (1 - memoryless_rho**2)),
        noise=next_beta * jnp.sqrt(jnp.maximum(1 - rho**2, jnp.finfo(t.dtype).tiny)) * (rho < 1),
    )
