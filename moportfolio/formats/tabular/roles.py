"""Column roles that the user declares, and the question about a column whose role is unclear."""

from collections.abc import Callable, Collection, Iterable, Sequence

from moportfolio.core.errors import InputError, Resolution, quote_text
from moportfolio.formats.ambiguity import AmbiguousInputError
from moportfolio.formats.tabular.flags import is_placeholder
from moportfolio.formats.tabular.names import find_column
from moportfolio.formats.values import Cell

DATA_ROLE = "data"  # a column that means only what objectives and limits ask of it

_SAMPLE_CELLS = 300


def parse_declared_roles(texts: Iterable[str], headings: Collection[str]) -> dict[str, str]:
    """Return the role that each value of --role gives its heading. A later one overrides."""
    roles = {}
    for text in texts:
        name, _, role = text.rpartition("=")
        if not name.strip() or not role.strip():
            raise InputError(
                f'--role: cannot read {quote_text(text)}. Write "HEADING=ROLE", such as '
                '"Title=name".'
            )
        heading = name if name in headings else find_column(name.strip(), headings, "--role")
        roles[heading] = " ".join(role.split())
    return roles


def create_role_question(heading: str, evidence: str, roles: Sequence[str]) -> AmbiguousInputError:
    """Ask whether a column has one of `roles`. `evidence` completes 'column "x" ...'."""
    return AmbiguousInputError(
        f"column {quote_text(heading)} {evidence}.",
        [
            Resolution(f"Read {heading} as {role}", {"role": [f"{heading}={role}"]})
            for role in (*roles, DATA_ROLE)
        ],
    )


def create_data_resolution(heading: str) -> Resolution:
    return Resolution(f"Read {heading} as {DATA_ROLE}", {"role": [f"{heading}={DATA_ROLE}"]})


def sample_values(cells: Iterable[Cell]) -> list[Cell]:
    """Return an even sample of the cells that say something."""
    filled = [cell for cell in cells if cell is not None]
    return [
        cell for cell in filled[:: len(filled) // _SAMPLE_CELLS + 1] if not is_placeholder(cell)
    ]


def compute_share(values: Sequence[Cell], is_match: Callable[[Cell], object]) -> float:
    """Return the fraction of `values` that match, or 0 if there are none."""
    return sum(bool(is_match(value)) for value in values) / max(len(values), 1)
