"""Others' code in a run directory, which is left alone until it is trusted."""

import pkgutil
from typing import Any

import jax

from evojax_elm.core.errors import UnloadedCodeError


@jax.tree_util.register_pytree_with_keys_class
class Unloaded:
    """Stands for something that is not this library's. Only the arrays in it can be read."""

    def __init__(self, reason: str, children: dict[str, Any] | None = None) -> None:
        self._reason, self._children = reason, children or {}

    def __repr__(self) -> str:
        return f"Unloaded({self._reason!r})"

    def __call__(self, *_: Any, **__: Any) -> Any:
        raise UnloadedCodeError(self._reason)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in ("shape", "dtype", "aval"):  # JAX probes for these.
            raise AttributeError(name)
        return self[name]

    def __getitem__(self, name: Any) -> Any:
        return self._children[str(name)] if str(name) in self._children else self()

    def tree_flatten_with_keys(self) -> tuple[list[tuple[Any, Any]], Any]:
        keyed = [(jax.tree_util.GetAttrKey(name), part) for name, part in self._children.items()]
        return keyed, (self._reason, tuple(self._children))

    @classmethod
    def tree_unflatten(cls, fixed: Any, children: Any) -> Unloaded:
        return cls(fixed[0], dict(zip(fixed[1], children, strict=True)))


def has_unloaded(tree: Any) -> bool:
    """Static fields count too, and a structure's text is the only view of those."""
    return Unloaded.__name__ in str(jax.tree.structure(tree))


def adopted(tree: Any, like: Any) -> Any:
    """`tree` with the classes of `like` in place of any `Unloaded`."""
    return restructured(tree, like) if has_unloaded(tree) else tree


def restructured(tree: Any, like: Any) -> Any:
    """The leaves of `tree` in the structure of `like`, if they have the same names there."""

    def names(tree: Any) -> list[str]:
        paths = (path for path, _ in jax.tree.leaves_with_path(tree))
        return [jax.tree_util.keystr(path, simple=True, separator="/") for path in paths]

    if names(tree) != names(like):
        return tree
    return jax.tree.unflatten(jax.tree.structure(like), jax.tree.leaves(tree))


def needs(name: str) -> str:
    return (
        f"this needs {name}, which the directory names; if you trust it, pass "
        "trust=True (--trust), or give load your own algorithm= and task="
    )


def cannot_make(name: str, cause: Any) -> str:
    return (
        f"cannot make {name} again from its name ({cause}); run the program that made the "
        "directory again, or give load your own algorithm= and task="
    )


def imported(name: str) -> Any:
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        return Unloaded(cannot_make(name, error))


def name_of(code: Any) -> str:
    """`module:name` of a function or a class, or of an instance's class."""
    named = code if hasattr(code, "__qualname__") and hasattr(code, "__module__") else type(code)
    return f"{named.__module__}:{named.__qualname__}"
