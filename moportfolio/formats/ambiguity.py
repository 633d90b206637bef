"""The error for input that has several readings, with the options that select one."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from moportfolio.core.errors import InputError


class Resolution(NamedTuple):
    """One reading of an ambiguous input."""

    label: str  # such as "Skip row 7"
    options: Mapping[str, object]  # keywords of `read`; a list extends that keyword's values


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
        super().__init__(message)
        self.resolutions, self.cells = tuple(resolutions), tuple(cells)
