"""A network in forms that need no evolution engine."""

from evojax_elm.export.policy import FORMATS, Policy

__all__ = ["FORMATS", "Policy"]
