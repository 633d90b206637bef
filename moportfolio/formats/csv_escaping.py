"""Keeps spreadsheet programs from reading CSV text as a formula or in another encoding."""

# Without it Excel reads UTF-8 as the local code page.
BYTE_ORDER_MARK = "\ufeff"


FORMULA_STARTS = ("=", "+", "-", "@")


def escape_formula(cell: str) -> str:
    return f"'{cell}" if cell.lstrip().startswith(FORMULA_STARTS) else cell
