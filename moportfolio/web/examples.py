"""The examples of the start screen."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, cast

from moportfolio.core.errors import InputError, quote_text
from moportfolio.data import EXAMPLE
from moportfolio.web.storage import Workspace, WorkspaceStore
lazy from moportfolio.portfolio.writers.template import TemplateKind, write_template


class Example(NamedTuple):
    title: str
    description: str


# Every key but "manufacturer" is a kind of template.
EXAMPLES = {
    "basic": Example("A town's plan", "Benefit against risk, beside the plan it has today"),
    "multi-year": Example("A five-year capital plan", "Start years, options and carry-over"),
    "uncertain": Example("An R&D portfolio", "Uncertain estimates: the average against a bad year"),
    "funded": Example("A city with several funds", "Bonds, a matched grant and a restricted fund"),
    "assets": Example("A road network", "Treatments, against a target for condition"),
    "manufacturer": Example("A manufacturer", "Projects that help or need one another"),
}


def add_example(store: WorkspaceStore, kind: str) -> Workspace:
    """Return the workspace of the example `kind`, a key of `EXAMPLES`."""
    return store.add_upload(*build_example(kind), key=f"example:{kind}".encode())


def build_example(kind: str) -> tuple[str, bytes]:
    """Return the file name and the content of the example `kind`."""
    if kind not in EXAMPLES:
        raise InputError(f"kind must be one of {', '.join(EXAMPLES)}, got {quote_text(kind)}.")
    with TemporaryDirectory() as directory:
        path = EXAMPLE
        if kind != "manufacturer":
            path = Path(directory, f"{kind}-example.xlsx")
            write_template(path, cast(TemplateKind, kind))
        return path.name, path.read_bytes()
