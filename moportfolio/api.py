"""Saves an instance or a result, in the format that the file's suffix names."""

from pathlib import Path

from moportfolio.core.errors import InputError, escape_control_characters
from moportfolio.formats.atomic import validate_output_path
from moportfolio.formats.content import FilePath
from moportfolio.formats.overwrite import (
    OutputKind,
    compute_file_digest,
    validate_overwrite,
)
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.writers.output import FRONT_SUFFIXES, write_front, write_instance
from moportfolio.report import REPORT_SUFFIXES
lazy from moportfolio.analysis.decision import Decision
lazy from moportfolio.analysis.priority_list import PriorityList
lazy from moportfolio.portfolio.results.front import Front
lazy from moportfolio.report import write_report
lazy from moportfolio.report.priority_output import write_priority_list

RESULT_SUFFIXES = (*REPORT_SUFFIXES, *FRONT_SUFFIXES)


def write(
    content: Instance | Front | Decision | PriorityList, path: FilePath, *, force: bool = False
) -> None:
    """Save an instance as .json or .xlsx; a front or a decision as those, .html or .csv.

    A priority list is saved as .json or .csv.

    Args:
        content: What to save.
        path: The file, whose suffix selects the format.
        force: Replace an existing file even if it is not an unchanged output of the same kind.
    """
    path = Path(path)
    if isinstance(content, Instance):
        _reject_input_path(content, path)
        validate_overwrite(path, OutputKind.INSTANCE, force)
        write_instance(content, path)
        return

    if isinstance(content, PriorityList):
        validate_output_path(path, FRONT_SUFFIXES)
        _reject_input_path(content.instance, path)
        validate_overwrite(path, OutputKind.PORTFOLIO_RESULT, force)
        write_priority_list(content, path)
        return
    if not isinstance(content, Front | Decision):
        raise InputError(
            "write takes an Instance, a Front, a Decision or a PriorityList, and then a path."
        )
    front = content.front if isinstance(content, Decision) else content
    validate_output_path(path, RESULT_SUFFIXES)
    _reject_input_path(front.instance, path)
    validate_overwrite(path, OutputKind.PORTFOLIO_RESULT, force)
    if path.suffix.lower() in REPORT_SUFFIXES:
        write_report(content, path)
    else:
        write_front(front, path, content.to_dict() if isinstance(content, Decision) else {})


def _reject_input_path(instance: Instance, path: Path) -> None:
    """Raise InputError if `path` has the name and hash of the instance's source file."""
    source = instance.source
    if path.name == source.file and path.is_file() and compute_file_digest(path) == source.sha256:
        raise InputError(
            f"{escape_control_characters(str(path))}: this is the input file, or a copy of it, "
            "and writing would replace it. Choose another name."
        )
