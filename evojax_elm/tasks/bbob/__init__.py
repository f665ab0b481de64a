"""The 24 noiseless functions of the BBOB suite, with the instances of the COCO platform."""

from evojax_elm.tasks.bbob.task import BBOB

__all__ = ["BBOB"]
