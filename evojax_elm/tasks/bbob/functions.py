"""The functions, less their optimal values, as Hansen, Finck, Ros and Auger (2009) define them.

Each takes an instance, `x`, and `d`, which is `x` less the optimum. Differences of nearly equal
numbers are rearranged, so that float32 resolves values near the optimum.
"""

import math
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.tasks.bbob.instances import SCHWEFEL_OPTIMUM, Instance, rosenbrock_scale


def _ramp(z: Array) -> np.ndarray:
    return np.linspace(0, 1, len(z))


def _turned(rotation: Array, z: Array) -> Array:
    return jnp.matmul(rotation, z, precision="highest")


def _stretched(condition: float, z: Array) -> Array:
    return condition ** (_ramp(z) / 2) * z


def _sheared(p: Instance, condition: float, z: Array) -> Array:
    return _turned(p.r, _stretched(condition, _turned(p.q, z)))


def _oscillating(z: Array) -> Array:
    log = jnp.log(jnp.where(z == 0, 1, jnp.abs(z)))
    waves = jnp.sin(jnp.where(z > 0, 10, 5.5) * log) + jnp.sin(jnp.where(z > 0, 7.9, 3.1) * log)
    return z * jnp.exp(0.049 * waves)


def _asymmetric(beta: float, z: Array) -> Array:
    positive = jnp.where(z > 0, z, 1)
    return jnp.where(z > 0, positive ** (1 + beta * _ramp(z) * jnp.sqrt(positive)), z)


def _penalty(x: Array, edge: float = 5) -> Array:
    return jnp.square(jnp.maximum(jnp.abs(x) - edge, 0)).sum()


def _ripples(z: Array) -> Array:
    """10 Σ (1 − cos 2πz)."""
    return 20 * jnp.square(jnp.sin(math.pi * (z - jnp.round(z)))).sum()


def _rastrigin(z: Array) -> Array:
    return _ripples(z) + jnp.square(z).sum()


def _ellipsoid(condition: float, z: Array) -> Array:
    return (condition ** _ramp(z) * z**2).sum()


def _valley(d: Array) -> Array:
    """Rosenbrock's terms at 1 + d."""
    d = rosenbrock_scale(len(d)) * d
    return 100 * (d[:-1] * (2 + d[:-1]) - d[1:]) ** 2 + d[:-1] ** 2


def sphere(p: Instance, x: Array, d: Array) -> Array:
    return jnp.square(d).sum()


def separable_ellipsoid(p: Instance, x: Array, d: Array) -> Array:
    return _ellipsoid(1e6, _oscillating(d))


def separable_rastrigin(p: Instance, x: Array, d: Array) -> Array:
    return _rastrigin(_stretched(10, _asymmetric(0.2, _oscillating(d))))


def bueche_rastrigin(p: Instance, x: Array, d: Array) -> Array:
    z = _stretched(10, _oscillating(d))
    return _rastrigin(
        jnp.where((z > 0) & (np.arange(len(z)) % 2 == 0), 10 * z, z)
    ) + 100 * _penalty(x)


def linear_slope(p: Instance, x: Array, d: Array) -> Array:
    return (10 ** _ramp(d) * jnp.maximum(-jnp.sign(p.optimum) * d, 0)).sum()


def attractive_sector(p: Instance, x: Array, d: Array) -> Array:
    z = _sheared(p, 10, d)
    return _oscillating(jnp.square(jnp.where(z * p.optimum > 0, 100 * z, z)).sum()) ** 0.9


def step_ellipsoid(p: Instance, x: Array, d: Array) -> Array:
    z = _stretched(10, _turned(p.q, d))
    steps = jnp.where(jnp.abs(z) > 0.5, jnp.floor(z + 0.5), jnp.floor(10 * z + 0.5) / 10)
    return 0.1 * jnp.maximum(jnp.abs(z[0]) / 1e4, _ellipsoid(100, _turned(p.r, steps))) + _penalty(
        x
    )


def rosenbrock(p: Instance, x: Array, d: Array) -> Array:
    return _valley(d).sum()


def rotated_rosenbrock(p: Instance, x: Array, d: Array) -> Array:
    return _valley(_turned(p.q, d)).sum()


def ellipsoid(p: Instance, x: Array, d: Array) -> Array:
    return _ellipsoid(1e6, _oscillating(_turned(p.r, d)))


def discus(p: Instance, x: Array, d: Array) -> Array:
    squares = _oscillating(_turned(p.r, d)) ** 2
    return 1e6 * squares[0] + squares[1:].sum()


def bent_cigar(p: Instance, x: Array, d: Array) -> Array:
    squares = _turned(p.r, _asymmetric(0.5, _turned(p.r, d))) ** 2
    return squares[0] + 1e6 * squares[1:].sum()


def sharp_ridge(p: Instance, x: Array, d: Array) -> Array:
    squares = _sheared(p, 10, d) ** 2
    return squares[0] + 100 * jnp.sqrt(squares[1:].sum())


def different_powers(p: Instance, x: Array, d: Array) -> Array:
    return jnp.sqrt((jnp.abs(_turned(p.r, d)) ** (2 + 4 * _ramp(d))).sum())


def rastrigin(p: Instance, x: Array, d: Array) -> Array:
    return _rastrigin(_sheared(p, 10, _asymmetric(0.2, _oscillating(_turned(p.r, d)))))


def weierstrass(p: Instance, x: Array, d: Array) -> Array:
    z = _sheared(p, 0.01, _oscillating(_turned(p.r, d)))
    octaves = np.arange(12.0)[:, None]
    turns = 3**octaves * (z - jnp.round(z))
    waves = 2 ** (1 - octaves) * jnp.sin(math.pi * (turns - jnp.round(turns))) ** 2
    return 10 * (waves.sum() / len(z)) ** 3 + 10 / len(z) * _penalty(x)


def _schaffer(p: Instance, x: Array, d: Array, condition: float) -> Array:
    squares = _stretched(condition, _turned(p.q, _asymmetric(0.5, _turned(p.r, d)))) ** 2
    s = squares[:-1] + squares[1:]
    return (s**0.25 * (1 + jnp.sin(50 * s**0.1) ** 2)).mean() ** 2 + 10 * _penalty(x)


def schaffer(p: Instance, x: Array, d: Array) -> Array:
    return _schaffer(p, x, d, 10)


def ill_conditioned_schaffer(p: Instance, x: Array, d: Array) -> Array:
    return _schaffer(p, x, d, 1000)


def griewank_rosenbrock(p: Instance, x: Array, d: Array) -> Array:
    s = _valley(_turned(p.q, d))
    return 10 * (s / 4000 + 2 * jnp.sin(s / 2) ** 2).mean()


def schwefel(p: Instance, x: Array, d: Array) -> Array:
    d = 2 * jnp.sign(p.optimum) * d
    shift = 100 * _stretched(10, d.at[1:].add(0.25 * d[:-1]))
    best = 100 * SCHWEFEL_OPTIMUM
    z, best_root = best + shift, math.sqrt(best)
    # sin(best_root) − sin √|z|, as a product.
    half_gap = jnp.where(z > 0, shift, -z - best) / (jnp.sqrt(jnp.abs(z)) + best_root) / 2
    drop = -2 * jnp.cos(best_root + half_gap) * jnp.sin(half_gap)
    return (z * drop - shift * math.sin(best_root)).mean() / 100 + _penalty(z, 500) / 100


def gallagher(p: Instance, x: Array, d: Array) -> Array:
    assert p.peaks is not None
    distances = (p.peaks.sharpness * (_turned(p.q, d) - p.peaks.centres) ** 2).mean(1)
    below_top = 10 - p.peaks.heights - p.peaks.heights * jnp.expm1(-distances / 2)
    return _oscillating(below_top.min()) ** 2 + _penalty(x)


def katsuura(p: Instance, x: Array, d: Array) -> Array:
    n, scales = len(d), 2.0 ** np.arange(1, 33)[:, None]
    scaled = scales * _sheared(p, 100, d)
    teeth = (jnp.abs(scaled - jnp.round(scaled)) / scales).sum(0)
    log_product = 10 / n**1.2 * jnp.log1p(np.arange(1, n + 1) * teeth).sum()
    return 10 / n**2 * jnp.expm1(log_product) + _penalty(x)


def lunacek(p: Instance, x: Array, d: Array) -> Array:
    n, d = len(d), 2 * jnp.sign(p.optimum) * d
    slope = 1 - 0.5 / (math.sqrt(n + 20) - 4.1)
    gap = 2.5 + math.sqrt((2.5**2 - 1) / slope)
    funnels = jnp.minimum(jnp.square(d).sum(), n + slope * jnp.square(d + gap).sum())
    return funnels + _ripples(_sheared(p, 100, d)) + 1e4 * _penalty(x)


FUNCTIONS: tuple[Callable[[Instance, Array, Array], Array], ...] = (
    *(sphere, separable_ellipsoid, separable_rastrigin, bueche_rastrigin, linear_slope),
    *(attractive_sector, step_ellipsoid, rosenbrock, rotated_rosenbrock),
    *(ellipsoid, discus, bent_cigar, sharp_ridge, different_powers),
    *(rastrigin, weierstrass, schaffer, ill_conditioned_schaffer, griewank_rosenbrock),
    *(schwefel, gallagher, gallagher, katsuura, lunacek),
)
