"""Numbers and lists as summaries and reports show them."""

from collections.abc import Sequence
from decimal import Decimal


def format_amount(number: Decimal) -> str:
    return f"{number:,f}"


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_duration(seconds: float) -> str:
    return f"{seconds * 1000:.1f} ms" if seconds < 1 else f"{seconds:.1f} s"


def format_percentage_bound(fraction: float) -> str:
    """An upper bound as a percentage, rounded up so that it stays one."""
    return f"{Decimal(str(fraction)).quantize(Decimal('0.0001'), 'ROUND_CEILING'):.2%}"


def format_truncated_list(words: Sequence[str], max_count: int, separator: str = ", ") -> str:
    """The first few of a list, and how many more there are."""
    shown = separator.join(words[:max_count])
    return f"{shown} and {len(words) - max_count:,} more" if len(words) > max_count else shown
