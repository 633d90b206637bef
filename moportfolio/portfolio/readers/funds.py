"""Funds as typed, on the funds sheet or in --fund."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from moportfolio.core.errors import InputError, normalize_text, prefix_error_location, quote_text
from moportfolio.formats.tabular.flags import normalize_keyword
from moportfolio.formats.values import Cell, Number, format_cell
from moportfolio.portfolio.readers.context import SET_PERIODS
from moportfolio.portfolio.readers.expressions import (
    LimitRequest,
    extract_clauses,
    parse_conditions,
    parse_share,
    validate_length,
)
from moportfolio.portfolio.readers.typed_amounts import (
    NO_BOUND,
    AmountParser,
    round_up_bound,
    split_bounds,
)
from moportfolio.portfolio.schema.document import Document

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


def build_fund(
    fund: FundRequest, where: Document, parser: AmountParser, cost_column: str | None
) -> Document:
    """Return the entry of "funds", given its resolved `where`."""
    request, typed = fund.amounts, fund.amounts.bounds["max"]
    period_count = len(parser.context.periods)

    def parse_available(cell: Cell) -> Number | None:
        if is_unlimited(cell):
            return None
        if "%" in format_cell(cell) or normalize_keyword(cell) == NO_BOUND:
            raise InputError(
                f"{quote_text(format_cell(cell))} is not what a fund holds. Write an amount, 0 for "
                f"nothing, or {quote_text(UNLIMITED)}."
            )
        parsed = parser.parse_number(cell, cost_column, checks_scale=not request.is_table_row)
        return round_up_bound(parsed.value)

    with prefix_error_location(request.location):
        if request.per_period and not period_count:
            raise InputError("a fund for each year needs periods.", [SET_PERIODS])
        cells = typed if isinstance(typed, list) else [typed]
        if request.per_period and not isinstance(typed, list):
            cells = split_bounds(typed, period_count)
            cells *= period_count if len(cells) == 1 else 1
        if request.per_period and len(cells) != period_count:
            raise InputError(
                f"there are {len(cells)} amounts for {period_count} periods. Give one for each."
            )
        amounts, share = list(map(parse_available, cells)), fund.max_share
        keys = {
            "name": fund.name,
            "carry_over": (request.carry_over and request.per_period) or None,
            "where": where or None,
            "max_share": None if share is None else parse_share(share, "a fund's share"),
        }
    entry = {"id": fund.id, "available": amounts if request.per_period else amounts[0]}
    return entry | {key: value for key, value in keys.items() if value is not None}
