"""Funds as typed, on the funds sheet or in --fund."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from moportfolio.core.errors import InputError, normalize_text, quote_text
from moportfolio.formats.tabular.flags import normalize_keyword
from moportfolio.formats.values import Cell
from moportfolio.portfolio.readers.expressions import (
    LimitRequest,
    extract_clauses,
    parse_conditions,
    validate_length,
)

UNLIMITED = "unlimited"

_UNLIMITED_WORDS = {UNLIMITED, "nolimit", "nocap", "any", "∞"}
_SHARE_CLAUSE = re.compile(
    r",? (?:with )?(?:max(?:imum)?[ _]share(?: of)? ([\d.]+ ?%?)|(?:pays )?(?:at most|up to) "
    r"([\d.]+ ?%))",
    re.IGNORECASE,
)


class FundRequest(NamedTuple):
    id: str
    amounts: LimitRequest  # its "max", conditions and carry-over, as those of a budget
    max_share: Cell = None
    name: str | None = None


def is_unlimited(cell: Cell) -> bool:
    return normalize_keyword(cell) in _UNLIMITED_WORDS


def parse_fund(text: str) -> FundRequest:
    """Parse "grant: 35, max share 50%, where area=roads" or "bond: 80/90 with carry-over"."""
    validate_length(text, "--fund")
    match = re.fullmatch(r"([^:=]+?) ?[:=] ?(.+)", " ".join(text.split()))
    request = LimitRequest("--fund")
    share = _SHARE_CLAUSE.search(match[2]) if match else None
    terms = _SHARE_CLAUSE.sub("", match[2], count=1) if match else ""
    amount, *conditions = re.split(r"(?i),? where ", terms, maxsplit=1)
    for condition_text in conditions:
        request.conditions = parse_conditions(extract_clauses(condition_text, request), "--fund")
    request.bounds["max"] = amount = extract_clauses(amount, request).strip(" ,")
    has_other_clause = any(
        (request.for_each, request.confidence, request.from_period, request.to_period)
    )
    if not (match and amount) or has_other_clause or request.period_count is not None:
        raise InputError(
            f'--fund: cannot read {quote_text(text)}. Write "bond: 85", "tax: 40/45/50 with '
            'carry-over" or "grant: 35, max share 50%, where area=roads".'
        )
    request.per_period |= bool(re.search(r"[;/]|, ", amount))
    return FundRequest(match[1], request, share and (share[1] or share[2]))


def merge_fund_requests(requests: Sequence[FundRequest], texts: Sequence[str]) -> list[FundRequest]:
    """Each of `texts` replaces the fund of the same name, or else comes after the others."""
    funds: dict[str, FundRequest] = {}
    for group in (requests, list(map(parse_fund, texts))):
        seen = set()
        for fund in group:
            if (key := normalize_text(fund.id)) in seen:
                raise InputError(
                    f"{fund.amounts.location}: the fund {quote_text(fund.id)} appears twice. "
                    "Keep one."
                )
            seen.add(key)
            funds[key] = fund
    return list(funds.values())
