"""Selection by a person."""

from evojax_elm.interactive.algorithm import Interactive
from evojax_elm.interactive.page import Page
from evojax_elm.interactive.session import Pick, Shown

__all__ = ["Interactive", "Page", "Pick", "Shown"]
