"""A document as the rows of the sheets that the spreadsheet reader understands."""

from collections.abc import Iterator, Sequence
from typing import Any

from moportfolio.core.errors import InputError
from moportfolio.portfolio.readers.conditions import EMPTY
from moportfolio.portfolio.readers.funds import UNLIMITED
from moportfolio.portfolio.readers.references import ProjectReferenceResolver
from moportfolio.portfolio.readers.spreadsheet.groups_sheet import OTHER_GROUPS
from moportfolio.portfolio.readers.spreadsheet.limit_sheets import WHERE_PREFIX
from moportfolio.portfolio.readers.typed_amounts import NO_BOUND
from moportfolio.portfolio.schema.amounts import to_list
from moportfolio.portfolio.schema.defaults import COUNT, DEFAULT_OBJECTIVES
from moportfolio.portfolio.schema.document import RULE_KINDS, THRESHOLD_KEYS, Document
from moportfolio.portfolio.writers.formula_text import (
    format_formula,
    format_percentage,
    format_value,
    has_inline_discount,
)
from moportfolio.portfolio.writers.workbook_projects import ProjectTable, format_list

MAX_CELL_LENGTH = 32_767
MAX_IDS_PER_CELL = 100

Rows = list[list[Any]]  # the header first


def build_sheets(document: Document) -> dict[str, Rows]:
    """Return five sheets, even if only a header, and the others if the document needs them."""
    projects = ProjectTable(document)
    limits = document.get("limits", ())
    budgets, limit_rows, scopes = [], [], set()
    for limit in limits:
        # On the budgets sheet, two rows for the same projects would be sources of one budget.
        scope = repr([limit.get(key) or None for key in ("column", "where", "for_each")])
        if _is_budget(limit) and scope not in scopes:
            scopes.add(scope)
            budgets.append(_build_budget(limit, document["periods"]))
        else:
            limit_rows.append(_build_limit(limit))
    metrics, groups = _build_metrics(document.get("metrics", {}))
    funds = [_build_fund(fund, document.get("periods", [])) for fund in document.get("funds", ())]
    correlations = [
        {"column": entry["column"], "coefficient": entry["coefficient"], **_build_where(entry)}
        for entry in document.get("correlations", ())
    ]
    (_, *link_header), *links = build_table(document.get("links", ()), ["between"])
    optional_sheets = {
        "budgets": build_table(budgets, ["name", "column"]),
        "funds": build_table(funds, ["id"]),
        "columns": build_table(_build_columns(document, projects), ["column", "timing"]),
        "groups": build_table(groups, ["column", "group"]),
        "metrics": build_table(metrics, ["name", "formula", "discount rate", "tail"]),
        "scenarios": build_table(projects.scenario_rows, ["project", "option", "column"]),
        "correlations": build_table(correlations, ["column", "coefficient"]),
    }
    return {
        "projects": build_table(projects.rows, projects.list_headings()),
        "settings": [["setting", "value"], *_iterate_settings(document, projects)],
        "limits": build_table(limit_rows, ["name", "column", "min", "max"]),
        "links": [["project", "with", *link_header], *([*ends, *rest] for ends, *rest in links)],
        "rules": list(_iterate_rules(document)),
        **{name: rows for name, rows in optional_sheets.items() if len(rows) > 1},
    }


def build_table(entries: Sequence[dict[Any, Any]], first_headings: Sequence[Any]) -> Rows:
    header = list(dict.fromkeys([*first_headings, *(key for entry in entries for key in entry)]))
    return [header, *([entry.get(key) for key in header] for entry in entries)]


def _iterate_settings(document: Document, projects: ProjectTable) -> Iterator[list[Any]]:
    yield ["name", document.get("name")]
    for column, sense in document.get("objectives", DEFAULT_OBJECTIVES).items():
        yield [f"{sense}imize", column]
    yield from ([key, document.get(key)] for key in ("budget", "max_projects"))
    optional: Rows = [
        ["periods", format_list(document.get("periods"))],
        ["current", projects.current_column],
        ["option_column", "option" if projects.has_options and "periods" not in document else None],
        *(["uncertain", column] for column in projects.uncertain_columns),
        ["kind", document.get("kind")],
        *(["constant", f"{x}={format_value(y)}"] for x, y in document.get("constants", {}).items()),
        ["sample_count", document.get("sample_count")],
        ["outflows", "positive" if projects.has_negative_amounts else None],
        *(["role", role] for role in projects.list_roles()),
    ]
    yield from (row for row in optional if row[1] is not None)


def _build_where(entry: Document) -> Document:
    def format_test(test: Any) -> Any:
        if isinstance(test, dict):
            return f"not {format_value(format_test(test['not']))}"
        if isinstance(test, list):
            return "; ".join(format_value(format_test(value)) for value in test)
        return EMPTY if test is None else test

    return {
        WHERE_PREFIX + key: format_test(test) for key, test in (entry.get("where") or {}).items()
    }


def _build_limit(limit: Document) -> Document:
    keys = (
        "name",
        "column",
        "min",
        "max",
        "measure",
        "weight",
        "for_each",
        "per_period",
        "carry_over",
        "from_period",
        "to_period",
        "confidence",
    )
    cells = {
        key.replace("_", " "): "yes" if limit[key] is True else format_list(limit[key])
        for key in keys
        if limit.get(key) is not None and limit[key] is not False
    }
    if "coefficients" in limit:
        terms = (f"{key}: {format_value(value)};" for key, value in limit["coefficients"].items())
        cells["coefficients"] = " ".join(terms) or ";"
    if limit.get("measure") == "share" and not limit.get("where") and "for each" not in cells:
        # The reader takes a share without a condition for a mistake.
        return cells | _build_where({"where": {"id": {"not": None}}})
    return cells | _build_where(limit)


def _is_budget(limit: Document) -> bool:
    return bool(limit.get("per_period")) and not limit.keys() & {
        "min",
        "measure",
        "confidence",
        "coefficients",
        "from_period",
        "to_period",
    }


def _build_budget(limit: Document, periods: list[int | str]) -> dict[Any, Any]:
    bounds = limit["max"] if isinstance(limit["max"], list) else [limit["max"]] * len(periods)
    cells = {
        key: cell for key, cell in _build_limit(limit).items() if key not in ("max", "per period")
    }
    years = {
        label: NO_BOUND if bound is None else bound
        for label, bound in zip(periods, bounds, strict=True)
    }
    return years | {"carry over": None} | cells | {"column": limit.get("column") or COUNT}


def _build_fund(fund: Document, periods: list[int | str]) -> dict[Any, Any]:
    available = fund.get("available")
    headings = periods if isinstance(available, list) else ["available"]
    amounts = [UNLIMITED if amount is None else amount for amount in to_list(available)]
    cells = {
        "id": fund["id"],
        "name": fund.get("name"),
        **dict(zip(headings, amounts, strict=True)),
        "max share": fund.get("max_share"),
        "carry over": "yes" if fund.get("carry_over") else None,
    }
    return {key: cell for key, cell in cells.items() if cell is not None} | _build_where(fund)


def _build_columns(document: Document, projects: ProjectTable) -> list[Document]:
    rates = document.get("escalation", {})
    cells_by_heading = {
        "timing": projects.timings,
        "escalation": {column: format_percentage(rate) for column, rate in rates.items()},
        "tags": dict.fromkeys(projects.tag_columns, "yes"),
    }
    rows: dict[str, Document] = {}
    for heading, cells in cells_by_heading.items():
        for column, cell in cells.items():
            rows.setdefault(column, {"column": column})[heading] = cell
    return list(rows.values())


def _build_metrics(metrics: dict[str, Document]) -> tuple[list[Document], list[Document]]:
    """Return the rows of the metrics sheet and of the groups sheet."""
    rows, groups = list[Document](), dict[tuple[object, str], Document]()
    for name, metric in metrics.items():
        keys = [key for key in (*THRESHOLD_KEYS, "weights") if isinstance(metric.get(key), dict)]
        group_columns = {key: f"{key} {len(rows) + 1}" for key in keys}
        for key, heading in group_columns.items():
            values = metric[key] | ({OTHER_GROUPS: 1} if key == "weights" else {})
            for group, value in values.items():
                row = {"column": metric.get("for_each"), "group": group}
                groups.setdefault((row["column"], group), row)[heading] = format_list(value)
        formula = format_formula(metric, group_columns)
        # The longest name wins, and another metric may be called by a part of this formula.
        if any(other != name and " " in other and other in formula for other in metrics):
            formula = format_formula(metric, group_columns, quotes_all=True)
        tail = metric.get("tail")
        rate = None if has_inline_discount(metric) else metric.get("discount_rate")
        row = {
            "name": name,
            "formula": formula,
            "discount rate": None if rate is None else format_percentage(rate),
            "tail": tail and f"{tail['side']} {format_percentage(tail['share'])}",
        }
        rows.append(row | _build_where(metric))
    return rows, list(groups.values())


def _iterate_rules(document: Document) -> Iterator[list[Any]]:
    references, rules = ProjectReferenceResolver(document["projects"]), document.get("rules", ())
    rules = [rule | rule.get("choice", {}) for rule in rules]
    names = ("option", "start", "quantity", "lag", "if_succeeds")
    keys = [key for key in names if any(key in rule for rule in rules)]
    yield ["name", "project", "rule", *(key.replace("_", " ") for key in keys), "projects"]
    for rule in rules:
        (kind,) = (key for key in rule if key in RULE_KINDS)
        row = [
            rule.get("name"),
            rule.get("project"),
            kind.replace("_", " "),
            *("yes" if rule.get(key) is True else rule.get(key) for key in keys),
        ]
        for start in range(0, len(rule[kind]), MAX_IDS_PER_CELL):
            row += _format_ids(rule[kind][start : start + MAX_IDS_PER_CELL], references)
        yield row


def _format_ids(ids: list[str], references: ProjectReferenceResolver) -> list[str]:
    """Return one cell with a list, or, if that would be read otherwise, a cell for each id."""
    text = ", ".join(ids)
    try:
        return (
            [text] if len(text) <= MAX_CELL_LENGTH and references.resolve_list(text) == ids else ids
        )
    except InputError:
        return ids
