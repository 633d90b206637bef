"""Parses a result that is too large to hold as text, from its layout of one portfolio to a line."""

from collections.abc import Iterator
from typing import Any, BinaryIO

from moportfolio.formats.json_loading import load_json
from moportfolio.portfolio.schema.document import Document
from moportfolio.portfolio.schema.result import validate_result

_LIST_START, _LINE_START = b'  "portfolios": [', b'    {"projects": ['
_BATCH_BYTES = 2**22
_MAX_LINE_BYTES = 2**25
_MAX_OTHER_BYTES = 2**26  # of the keys before and after the portfolios


def parse_result_lines(stream: BinaryIO) -> Document | None:
    """Return the validated result, or None if it does not have the layout that solve writes.

    Equal ids and choices share one object, so a chosen project takes about one pointer.
    """
    other, portfolios = bytearray(), []
    shared: dict[Any, Any] = {}
    for lines in _iterate_batches(stream, other):
        batch = _parse_json(b"[" + b"".join(lines).rstrip().removesuffix(b",") + b"]")
        header = {"status": "partial", "objectives": {}}
        for portfolio in validate_result(header | {"portfolios": batch})["portfolios"]:
            ids = portfolio["projects"]
            ids[:] = map(shared.setdefault, ids, ids, strict=True)
            if schedule := portfolio.get("schedule"):
                portfolio["schedule"] = {
                    shared.get(key, key): shared.setdefault(tuple(choice.items()), choice)
                    for key, choice in schedule.items()
                }
            portfolios.append(portfolio)
    if not portfolios or len(other) > _MAX_OTHER_BYTES:
        return None
    result = validate_result(_parse_json(bytes(other)))
    return None if result["portfolios"] else result | {"portfolios": portfolios}


def _iterate_batches(stream: BinaryIO, other: bytearray) -> Iterator[list[bytes]]:
    """Yield the lines of the portfolios, and append every other line to `other`."""
    lines: list[bytes] = []
    size, is_inside = 0, False
    while len(other) <= _MAX_OTHER_BYTES and (line := stream.readline(_MAX_LINE_BYTES)):
        if is_inside and line.startswith(_LINE_START):
            lines.append(line)
            size += len(line)
        else:
            other += line
            is_inside = line.rstrip() == _LIST_START
        if lines and (size > _BATCH_BYTES or not is_inside):
            yield lines
            lines, size = [], 0


def _parse_json(content: bytes) -> object:
    return load_json(content, exact=True, max_values=len(content), max_containers=len(content))
