"""Programs as genomes: a language model mutates them, and a sandbox runs them."""

from evojax_elm.encodings.retouch import Retouching
from evojax_elm.programs.elm import ELM
from evojax_elm.programs.models.endpoint import Endpoint
from evojax_elm.programs.models.function import FunctionModel
from evojax_elm.programs.models.local import LocalModel
from evojax_elm.programs.refinery import Built
from evojax_elm.programs.sandbox.running import ProgramError
from evojax_elm.programs.sandbox.settings import Sandbox
from evojax_elm.programs.store import Program
from evojax_elm.programs.task import ProgramTask

__all__ = [
    "ELM",
    "Built",
    "Endpoint",
    "FunctionModel",
    "LocalModel",
    "Program",
    "ProgramError",
    "ProgramTask",
    "Retouching",
    "Sandbox",
]
