"""The protocol that an archive's cells follow."""

import abc
from typing import Self

from jax import Array

from evojax_elm.core.settings import Settings


class Cells(Settings, abc.ABC):
    """Says where a descriptor belongs; the archive does the rest.

    A *position* is a descriptor scaled so that its bounds are 0 and 1, and clipped to them.
    """

    @property
    @abc.abstractmethod
    def count(self) -> int:
        """How many cells there are."""

    @abc.abstractmethod
    def locate(self, positions: Array, valid: Array) -> tuple[Array, Self]:
        """The cell of each of [batch, dims] positions, and the cells, which may have learnt.

        What it gives for a position that is not `valid` is ignored.
        """

    def check(self, dims: int) -> None:
        """Refuse descriptors of this length, if they do not fit."""

    def built(self, dims: int) -> Self:
        """The cells with any tables made. They are kept in the archive's state."""
        return self
