"""Checks of a Flax Linen module, which need no import of Flax."""

from collections.abc import Mapping
from typing import Any

from evojax_elm.core.errors import ConfigurationError


def check_module(name: str, module: Any, alternative: str) -> None:
    if isinstance(module, type) or not hasattr(module, "init_with_output"):
        raise ConfigurationError(
            f"{name} is {module!r}; pass an instance of a flax.linen.Module, or use {alternative} "
            "for any other kind of network"
        )


def check_variables(name: str, variables: Any) -> None:
    if not (isinstance(variables, Mapping) and "params" in variables):
        raise ConfigurationError(f'{name} has no "params"; pass {{"params": params}}')


def fixed_collections(variables: Mapping[str, Any]) -> dict[str, Any]:
    """All but the parameters, such as batch statistics."""
    return {name: values for name, values in variables.items() if name != "params"}
