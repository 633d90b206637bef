"""The CPLEX LP format, which has one objective."""

import re

import numpy as np

from moportfolio.portfolio.readers.models.highs_reader import ParsedModel, run_reader

_COMMENT = re.compile(r"\\.*")
_OBJECTIVE_NAME = re.compile(r"\s*(?:max|min)[a-z]*+\s++([^\s:]++)\s*+:", re.IGNORECASE)
_BINARY_SECTION = re.compile(
    r"^[ \t]*+bin(?:ary|aries)?(?!\S)(?![ \t]*+[-+<>=:])(.*?)"
    r"^[ \t]*+(?=(?:gen(?:erals?)?|integers?|semis?|semi-continuous|bounds?|end)(?!\S))",
    re.IGNORECASE | re.MULTILINE | re.DOTALL,
)
_NON_ASCII = re.compile(r"[^\x00-\x7f]")
_ESCAPED = re.compile(r"\{u([0-9a-f]{5})\}")


def parse_lp(text: str) -> ParsedModel:
    text = _COMMENT.sub("", text)
    match = _OBJECTIVE_NAME.match(text)
    escaped = _NON_ASCII.sub(lambda match: f"{{u{ord(match[0]):05x}}}", text)
    parsed = run_reader(escaped, ".lp", match[1] if match else "objective")
    model = parsed.model
    names = list(map(_unescape_name, model.variable_names))
    # HiGHS caps a binary variable at 1, but keeps a negative lower bound.
    binaries = set(match[1].split()) if (match := _BINARY_SECTION.search(text)) else set()
    is_binary = np.array([name in binaries for name in names], bool)
    return parsed._replace(
        model=model._replace(
            variable_names=names,
            lower=np.where(is_binary, np.maximum(model.lower, 0), model.lower),
            row_names=[
                f"row {number}" if name.startswith("HiGHS_R") else _unescape_name(name)
                for number, name in enumerate(model.row_names, 1)
            ],
        )
    )


def _unescape_name(name: str) -> str:
    return _ESCAPED.sub(lambda match: chr(int(match[1], 16)), name)
