"""Sharing a population's work between devices.

Every device holds the whole state and runs the same program. Only at `split_up` and `summed` does
each take its own part, so an algorithm needs no second form, and nothing else is ever sent.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.sharding import AxisType, Mesh, PartitionSpec

from evojax_elm.core import philox_on_mesh
from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.trees import leading_size, take

_AXIS = "population"
# Part of what `jit` keys its traces by, which a global variable would not be.
_sharing = jax.make_user_context(default_value=1)


def checked_mesh(mesh: Any) -> Mesh | None:
    """The same devices along one axis."""
    if mesh is None:
        return None
    if not isinstance(mesh, Mesh) or mesh.empty:
        raise ConfigurationError(
            f'mesh is {mesh!r}; make one with jax.make_mesh((jax.device_count(),), ("devices",))'
        )
    philox_on_mesh.mend()
    return Mesh(mesh.devices.ravel(), (_AXIS,), axis_types=(AxisType.Auto,))


def on_mesh(function: Callable[..., Any], mesh: Any) -> Callable[..., Any]:
    """`function` on all the mesh's devices together. Each gets all the arguments and results."""
    if mesh is None:
        return function

    @functools.wraps(function)
    def shared(*arguments: Any) -> Any:
        with _sharing(mesh.size):
            return function(*arguments)

    whole = PartitionSpec()
    return jax.shard_map(shared, mesh=mesh, in_specs=whole, out_specs=whole, check_vma=False)


def devices() -> int:
    """How many share the work here."""
    return _sharing.value


def split_up(function: Callable[..., Any], *items: Any) -> Any:
    """A `function` that treats each item along the leading axis on its own, shared out."""
    if devices() == 1:
        return function(*items)
    count = leading_size(items)
    each = -(-count // devices())
    # The last devices repeat the last item, where the items do not divide evenly.
    index = jnp.minimum(jax.lax.axis_index(_AXIS) * each + jnp.arange(each), count - 1)
    with _sharing(1):
        part = function(*take(items, index))
    return jax.tree.map(lambda leaf: jax.lax.all_gather(leaf, _AXIS, tiled=True)[:count], part)


def summed(function: Callable[[Array | int], Any]) -> Any:
    """The sum over the devices of `function(the device's number)`."""
    if devices() == 1:
        return function(0)
    with _sharing(1):
        part = function(jax.lax.axis_index(_AXIS))
    return jax.lax.psum(part, _AXIS)
