"""Keyword arguments, such as a class label, that go to whichever function names them."""

import inspect
import sys
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from evojax_elm.core.batches import map_in_batches
from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.struct import Struct


class Conditioning(Struct):
    """Shared values stay apart, so that what follows from them is computed once for all samples."""

    own: dict[str, Any]  # A row for each sample.
    shared: dict[str, Any]

    @classmethod
    def of(cls, values: dict[str, Any], n: int, takers: Sequence[Any]) -> Conditioning:
        """A value has `n` rows, or is shared: None, a number, or one row."""
        own, shared = {}, {}
        for name, value in values.items():
            if value is not None and not any(takes(taker, name) for taker in takers if taker):
                raise ConfigurationError(
                    f"neither the model, a policy nor the reward takes {name}=; correct the name, "
                    "or add that parameter to one of them"
                )
            value = jax.tree.map(lambda x, name=name: _numbers(name, x), value, is_leaf=_is_list)
            rows = {leaf.shape[:1] for leaf in jax.tree.leaves(value)}
            if rows <= {(), (1,)}:
                shared[name] = jax.tree.map(lambda leaf: leaf.reshape(leaf.shape[1:]), value)
            elif rows == {(n,)}:
                own[name] = value
            else:
                each = f"a row for each of the {n} samples, or " if n > 1 else ""
                raise ConfigurationError(
                    f"{name} has shape {jax.tree.map(np.shape, value)}; give {each}one value for "
                    "all, as a number or with a leading axis of length 1"
                )
        return cls(own=own, shared=shared)

    def map(self, function: Callable[..., Any], *items: Any, at_once: int = sys.maxsize) -> Any:
        """`function(*item, values)` for each sample."""

        def one(own: dict[str, Any], *item: Any) -> Any:
            return function(*item, self.shared | own)

        return map_in_batches(lambda batch: jax.vmap(one)(*batch), (self.own, *items), at_once)

    def rows(self, index: Any) -> Conditioning:
        return self.replace(own=jax.tree.map(lambda leaf: leaf[index], self.own))

    def for_each(self, n: int) -> dict[str, Any]:
        """All the values, with `n` rows."""
        shared = jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, (n, *leaf.shape)), self.shared)
        return shared | self.own


def takes(function: Any, name: str) -> bool:
    """Whether a function has this parameter. A wrapper answers for what it wraps."""
    if hasattr(function, "takes"):
        return function.takes(name)
    parameters = inspect.signature(function).parameters
    return name in parameters or any(each.kind is each.VAR_KEYWORD for each in parameters.values())


def call(function: Callable[..., Any], *arguments: Any, values: dict[str, Any]) -> Any:
    """Call `function` with those of the values that it takes."""
    return function(*arguments, **{name: x for name, x in values.items() if takes(function, name)})


def _is_list(value: Any) -> bool:
    return type(value) is list and not any(isinstance(x, jax.Array) for x in jax.tree.leaves(value))


def _numbers(name: str, value: Any) -> Any:
    array = value if isinstance(value, jax.Array) else np.asarray(value)
    if isinstance(array, np.ndarray) and array.dtype.kind in "OSU":
        raise ConfigurationError(
            f"{name} is not made of numbers; pass its embedding, or bind it to the function that "
            "needs it with functools.partial"
        )
    return array
