"""The error for input that has several readings, with the cells that cause it."""

from collections.abc import Sequence
from typing import NamedTuple

from moportfolio.core.errors import InputError, Resolution


class CellLocation(NamedTuple):
    """A cell that the option `cell="ROW:COLUMN=VALUE"` can replace."""

    row: int  # as a spreadsheet numbers them
    column: str
    text: str


class AmbiguousInputError(InputError):
    """An InputError that any one of `resolutions` settles, or new values for all of `cells`."""

    def __init__(
        self,
        message: str,
        resolutions: Sequence[Resolution] = (),
        cells: Sequence[CellLocation] = (),
    ) -> None:
        super().__init__(message, resolutions)
        self.cells = tuple(cells)
