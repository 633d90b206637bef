"""Names and values that apply when a document gives none."""

from moportfolio.formats.values import Sense, format_cell
from moportfolio.portfolio.schema.document import Document

COUNT = "count"
CHANGES = "changes"
DEFAULT_SAMPLE_COUNT = 1_000


DEFAULT_OBJECTIVES: dict[str, Sense] = {"profit": "max", "risk": "min"}


def get_display_name(project: Document) -> str:
    name = project.get("name")
    return format_cell(project["id"] if name is None or name == "" else name)
