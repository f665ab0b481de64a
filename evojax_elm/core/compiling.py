"""Forms of `jit` for the library's outermost calls."""

import functools
import os
from collections.abc import Callable
from typing import Any, cast

import jax
from jax.extend.core import get_opaque_trace_state

from evojax_elm.core.lanes import on_cpu
from evojax_elm.core.memory import check_program
from evojax_elm.core.struct import Struct, static

_CPU_OPTIONS = {
    "xla_cpu_prefer_vector_width": 512,
    # XLA has vectorised its kernels already; LLVM's higher levels only add to the compile time.
    "xla_backend_optimization_level": 1,
    # Not sums too: that library wakes other threads for each, which takes longer than the sum.
    "xla_cpu_experimental_ynn_fusion_type": (
        "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT,LIBRARY_FUSION_TYPE_INDIVIDUAL_CONVOLUTION"
    ),
}
_UNTRACED = get_opaque_trace_state()


def compiler_options() -> dict[str, Any]:
    """Only an outermost `jit` may have them. The user's own flags go first."""
    flags = os.environ.get("XLA_FLAGS", "")
    return {name: x for name, x in _CPU_OPTIONS.items() if on_cpu() and name not in flags}


def tuned_jit[Function: Callable[..., Any]](
    function: Function, if_too_large: str | None = None, **options: Any
) -> Function:
    """`jit`, with `compiler_options` unless it is called under another transformation.

    With the remedy `if_too_large`, such an outermost call also checks that it fits in memory.
    """

    @functools.cache
    def program(is_outermost: bool) -> Any:
        tuning = compiler_options() if is_outermost else None
        return jax.jit(function, compiler_options=tuning, **options)

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        is_outermost = get_opaque_trace_state() == _UNTRACED
        if is_outermost and if_too_large:
            check_program(program(True), arguments, if_too_large)
        return program(is_outermost)(*arguments)

    return cast(Function, call)


class _Changes(Struct):
    new: list[Any]
    sources: tuple[int | None, ...] = static()  # For each leaf, the argument that it is, if any.
    structure: Any = static()


def jit_without_copies[Function: Callable[..., Any]](function: Function) -> Function:
    """As `tuned_jit`, which would copy what is returned unchanged, even a whole archive."""

    def changes(structure: Any, given: list[Any]) -> _Changes:
        arguments, keywords = structure.unflatten(given)
        leaves, structure = jax.tree.flatten(function(*arguments, **keywords))
        places = {id(leaf): place for place, leaf in enumerate(given)}
        return _Changes(
            new=[leaf for leaf in leaves if id(leaf) not in places],
            sources=tuple(places.get(id(leaf)) for leaf in leaves),
            structure=structure,
        )

    changes.__name__ = function.__name__  # For profiles.
    compiled = tuned_jit(changes, static_argnums=0)

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        given, structure = jax.tree.flatten((arguments, keywords))
        found = compiled(structure, given)
        new = iter(found.new)
        leaves = [next(new) if source is None else given[source] for source in found.sources]
        return found.structure.unflatten(leaves)

    return cast(Function, call)
