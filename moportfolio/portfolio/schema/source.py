"""Where an instance came from, and what was left out on the way."""

from dataclasses import dataclass
from typing import NamedTuple

NO_NUMBER = "no number in"  # how the reason for skipping an incomplete project begins


class Skipped(NamedTuple):
    """A row that is not a project."""

    row: int  # as a spreadsheet counts them; in JSON, the project's number
    reason: str  # a few words, the same for all rows of a kind, such as "total row"
    text: str  # what identifies the row to a reader: its id or name, or its first cells


@dataclass(frozen=True)
class Source:
    """The record that summaries, results and reports give of their input."""

    file: str | None = None  # the name alone, since reports are passed around
    sha256: str | None = None
    sheet: str | None = None
    header_row: int | None = None
    options: tuple[str, ...] = ()  # the input options, as they would be typed
    notes: tuple[str, ...] = ()  # sentences on how the file was read
    skipped: tuple[Skipped, ...] = ()
    incomplete: tuple[str, ...] = ()  # the ids of the projects that skip_incomplete left out

    @property
    def incomplete_names(self) -> list[str]:
        """The same projects as a reader knows them: by name too, where they have one."""
        return [each.text for each in self.skipped if each.reason.startswith(NO_NUMBER)]
