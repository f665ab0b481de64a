"""Optional dependencies."""

import importlib
from types import ModuleType

from evojax_elm.core.errors import ConfigurationError


def require(module: str, extra: str) -> ModuleType:
    """Import a module that comes with an extra, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ConfigurationError(
            f'this needs the {extra} extra ({error}); run pip install "evojax-elm[{extra}]"'
        ) from error
