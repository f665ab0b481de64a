"""What every method of a protocol must satisfy."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.random import without_key_type
from evojax_elm.core.trees import strongly_typed, take

_RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE = 1e-3, 1e-4


class ConformanceError(AssertionError):
    """An algorithm or task breaks its protocol. The message says which rule, and where."""


def check_function(name: str, function: Callable[..., Any], key: Array, *arguments: Any) -> Any:
    """Check that `function(key, *arguments)` is pure, and works under `jit` and `vmap`."""
    before = _snapshot(arguments)
    result = function(key, *arguments)
    if where := _difference(before, _snapshot(arguments), exact=True):
        raise ConformanceError(f"{name} changed its argument at {where}; return a changed copy")
    if where := _difference(_snapshot(result), _snapshot(function(key, *arguments)), exact=True):
        raise ConformanceError(
            f"{name} gave two results for one key, at {where}; draw all randomness from the key, "
            "and keep nothing between calls"
        )

    traced = _attempt(name, "jit", lambda: jax.jit(function).trace(key, *arguments))
    if traced.jaxpr.effects or "callback" in str(traced.jaxpr):
        raise ConformanceError(f"{name} calls back to the host; compute with JAX operations only")
    with jax.debug_key_reuse(True):
        try:
            jax.jit(lambda *arguments: function(*arguments)).trace(
                jax.random.clone(key), *arguments
            )
        except jax.errors.KeyReuseError as error:
            raise ConformanceError(f"{name} uses one key for two draws; split it first") from error

    keys = jnp.stack([key, jax.random.fold_in(key, 1)])
    stacked = jax.tree.map(lambda leaf: jnp.stack([leaf, leaf]), strongly_typed(arguments))
    for transform, outcome in (
        ("jit", lambda: jax.jit(function)(key, *arguments)),
        ("vmap", lambda: take(jax.jit(jax.vmap(function))(keys, *stacked), 0)),
    ):
        transformed = _attempt(name, transform, outcome)
        if where := _difference(_snapshot(result), _snapshot(transformed), exact=False):
            raise ConformanceError(f"{name} gives another result under {transform}, at {where}")
    return result


def check_same_structure(name: str, before: Any, after: Any) -> None:
    """A state must keep its tree, shapes and dtypes, or it cannot be a loop's carry."""
    old, new = _outline(before), _outline(after)
    if jax.tree.structure(before) != jax.tree.structure(after):  # type: ignore[operator]
        where = ", ".join(sorted(old.keys() ^ new.keys())) or "a static field"
        raise ConformanceError(
            f"{name} changed the state's structure, at {where}; keep it the same"
        )
    for where in old:
        if old[where] != new[where]:
            raise ConformanceError(
                f"{name} changed state{where} from {old[where]} to {new[where]}; "
                "keep every shape and dtype"
            )


def check_finite(name: str, tree: Any, baselines: Sequence[Any]) -> None:
    """No NaN, and no infinity in a leaf where the `baselines` have none."""
    snapshots = list(map(_snapshot, baselines))
    for where, leaf in _snapshot(tree).items():
        usually_infinite = any(np.isinf(usual[where]).any() for usual in snapshots)
        if np.isnan(leaf).any() or (np.isinf(leaf).any() and not usually_infinite):
            raise ConformanceError(f"{name} is not finite at {where}; mask with evaluation.valid")


def _attempt(name: str, transform: str, action: Callable[[], Any]) -> Any:
    try:
        return action()
    except ConfigurationError:
        raise
    except Exception as error:
        cause = str(error).partition("\n")[0]
        raise ConformanceError(f"{name} fails under {transform}: {cause}") from error


def _by_path(tree: Any) -> dict[str, Any]:
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path) or "the root": leaf for path, leaf in leaves}


def _outline(tree: Any) -> dict[str, str]:
    leaves = _by_path(strongly_typed(tree))
    return {where: f"{leaf.dtype}{list(leaf.shape)}" for where, leaf in leaves.items()}


def _snapshot(tree: Any) -> dict[str, np.ndarray]:
    return {where: np.array(without_key_type(leaf)) for where, leaf in _by_path(tree).items()}


def _difference(first: dict[str, Any], second: dict[str, Any], *, exact: bool) -> str | None:
    """Where two snapshots differ, if anywhere."""
    for where in first.keys() ^ second.keys():
        return where
    rtol, atol = (0, 0) if exact else (_RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE)
    for where, leaf in first.items():
        other = second[where]
        if leaf.shape != other.shape or not np.allclose(leaf, other, rtol, atol, equal_nan=True):
            return where
    return None
