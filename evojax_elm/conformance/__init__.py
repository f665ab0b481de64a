"""The conformance kit: check that an algorithm or a task keeps to its protocol."""

from evojax_elm.conformance.algorithm import check_algorithm
from evojax_elm.conformance.properties import ConformanceError
from evojax_elm.conformance.task import check_task

__all__ = ["ConformanceError", "check_algorithm", "check_task"]
