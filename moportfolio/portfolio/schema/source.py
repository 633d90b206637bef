"""Where an instance came from, and what was left out on the way."""

from dataclasses import dataclass, field

from moportfolio.formats.tabular.table import Skipped

NO_NUMBER = "no number in"  # how the reason for skipping an incomplete project begins


@dataclass(frozen=True)
class Source:
    """The record that summaries, results and reports give of their input."""

    file: str | None = None  # the name alone, since reports are passed around
    sha256: str | None = None
    sheet: str | None = None
    header_row: int | None = None
    options: tuple[str, ...] = ()  # the input options, as they would be typed
    roles: dict[str, str] = field(default_factory=dict)  # by heading, of the columns in use
    unused_columns: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # sentences on how the file was read
    skipped: tuple[Skipped, ...] = ()
    incomplete: tuple[str, ...] = ()  # the ids of the projects that skip_incomplete left out
    units: dict[str, str] = field(default_factory=dict)  # by column: a currency, or "%"

    @property
    def incomplete_names(self) -> list[str]:
        """The same projects as a reader knows them: by name too, where they have one."""
        names = [entry.text for entry in self.skipped if entry.reason.startswith(NO_NUMBER)]
        return list(dict.fromkeys(names if all(names) else self.incomplete))
