"""Conformance of an algorithm."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from evojax_elm.conformance.properties import (
    ConformanceError,
    check_finite,
    check_function,
    check_same_structure,
)
from evojax_elm.core.algorithm import Algorithm
from evojax_elm.core.evaluation import Evaluation
from evojax_elm.core.settings import checked
from evojax_elm.core.spec import NetworkSpec, Spec, VectorSpec
from evojax_elm.core.trees import take
from evojax_elm.engine.checks import refuse_host_work

_WARM_UP_GENERATIONS = 3


def check_algorithm(algorithm: Algorithm, spec: Spec | None = None) -> None:
    """Raise `ConformanceError` unless the algorithm keeps to the protocol.

    `init`, `ask`, `develop` and `tell` must be pure, give one result for one key, use no key twice,
    and work under `jit` and `vmap`. The state must keep its structure, and stay finite when
    fitness is tied, partly invalid or wholly invalid.

    Args:
        spec: What to search for; by default a small vector or network.
    """
    refuse_host_work(checked("algorithm", Algorithm, algorithm))
    spec = spec or _small_spec(algorithm)
    algorithm.check_spec(spec)
    kind, size = type(algorithm), algorithm.for_spec(spec).population_size
    keys = iter(jax.random.split(jax.random.key(0), 64))

    def evaluation(fitness: Array) -> Evaluation:
        if spec.descriptor_bounds is None:
            return Evaluation(fitness=fitness)
        low, high = map(jnp.atleast_1d, spec.descriptor_bounds)
        descriptor = jax.random.uniform(next(keys), (size, len(low)), minval=low, maxval=high)
        return Evaluation(fitness=fitness, descriptor=descriptor)

    def conforming(method: str, *arguments: Any) -> Any:
        def call(key: Array, algorithm: Algorithm, *arguments: Any) -> Any:
            return getattr(algorithm, method)(key, *arguments)

        return check_function(f"{kind.__name__}.{method}", call, next(keys), algorithm, *arguments)

    state = fresh = conforming("init", spec)
    # A first generation is often a special case, so the checks come after a few.
    for _ in range(_WARM_UP_GENERATIONS):
        candidates, state = algorithm.ask(next(keys), state)
        check_same_structure(f"{kind.__name__}.ask", fresh, state)
        if {jnp.shape(leaf)[:1] for leaf in jax.tree.leaves(candidates)} != {(size,)}:
            raise ConformanceError(f"{kind.__name__}.ask must give {size} candidates, along axis 0")
        fitness = jax.random.normal(next(keys), (size,))
        state, _ = algorithm.tell(next(keys), state, candidates, evaluation(fitness))
        check_same_structure(f"{kind.__name__}.tell", fresh, state)

    candidates, asked = conforming("ask", state)
    check_function(
        f"{kind.__name__}.develop",
        lambda _, algorithm, *both: (algorithm.genome(*both), algorithm.develop(*both)),
        *(next(keys), algorithm, asked, take(candidates, 0)),
    )
    usual, metrics = conforming("tell", asked, candidates, evaluation(fitness))
    if not isinstance(metrics, dict):
        raise ConformanceError(f"{kind.__name__}.tell must return (state, a dict of metrics)")

    spoilt = jnp.array([jnp.nan, 0, jnp.inf, 0, -jnp.inf, 0])[jnp.arange(size) % 6]
    for case, hard in (
        ("tied", jnp.zeros(size)),
        ("partly invalid", fitness + spoilt),
        ("wholly invalid", jnp.full(size, jnp.nan)),
    ):
        for start in (fresh, state):
            offered, asked = algorithm.ask(next(keys), start)
            told, _ = algorithm.tell(next(keys), asked, offered, evaluation(hard))
            check_finite(f"after {case} fitness, the state", told, (usual, fresh))
            check_finite(
                f"after {case} fitness, a candidate",
                algorithm.ask(next(keys), told)[0],
                [candidates],
            )


def _small_spec(algorithm: Algorithm) -> Spec:
    encoding = getattr(algorithm, "encoding", None) or algorithm
    described: dict[str, Any] = {"descriptor_bounds": ([0, 0], [1, 1])}
    if issubclass(VectorSpec, algorithm.accepts) and issubclass(VectorSpec, encoding.accepts):
        return VectorSpec(shape=(4,), bounds=(-5, 5), **described)
    return NetworkSpec(inputs=3, outputs=2, **described)
