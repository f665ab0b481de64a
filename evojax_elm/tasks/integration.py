"""Numerical integration of a state that is a pytree."""

from collections.abc import Callable

import jax


def runge_kutta[Tree](rates: Callable[[Tree], Tree], state: Tree, dt: float) -> Tree:
    """One classic fourth-order step."""

    def moved(slope: Tree, time: float) -> Tree:
        return jax.tree.map(lambda value, rate: value + time * rate, state, slope)

    slopes = [rates(state)]
    for time in (dt / 2, dt / 2, dt):
        slopes.append(rates(moved(slopes[-1], time)))
    return moved(jax.tree.map(lambda a, b, c, d: a + 2 * (b + c) + d, *slopes), dt / 6)
