"""A document as the rows of the sheets that the spreadsheet reader understands."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

from moportfolio.core.errors import InputError
from moportfolio.formats.tabular.roles import DATA_ROLE
from moportfolio.formats.tabular.spans import is_year
from moportfolio.formats.values import format_cell
from moportfolio.portfolio.readers.conditions import EMPTY
from moportfolio.portfolio.readers.context import list_options, merge_options
from moportfolio.portfolio.readers.limits import NO_BOUND
from moportfolio.portfolio.readers.periods import Calendar
from moportfolio.portfolio.readers.planning import count_spend_periods
from moportfolio.portfolio.readers.references import ProjectReferenceResolver
from moportfolio.portfolio.readers.spreadsheet.estimate_headings import ESTIMATE_PARTS
from moportfolio.portfolio.readers.spreadsheet.limit_sheets import WHERE_PREFIX
from moportfolio.portfolio.schema.amounts import to_list
from moportfolio.portfolio.schema.defaults import COUNT, DEFAULT_OBJECTIVES
from moportfolio.portfolio.schema.document import RULE_KINDS, Document

MAX_CELL_LENGTH = 32_767
MAX_IDS_PER_CELL = 100

Rows = list[list[Any]]  # the header first


def build_sheets(document: Document) -> dict[str, Rows]:
    """Return five sheets, even if only a header, and the others if the document needs them."""
    projects = _ProjectTable(document)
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
    metrics = [_build_metric(*pair) for pair in document.get("metrics", {}).items()]
    correlations = [
        {"column": entry["column"], "coefficient": entry["coefficient"], **_build_where(entry)}
        for entry in document.get("correlations", ())
    ]
    (_, *link_header), *links = build_table(document.get("links", ()), ["between"])
    optional_sheets = {
        "budgets": build_table(budgets, ["name", "column"]),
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


def _format_value(value: Any) -> str:
    return format_cell(Decimal(str(value)) if isinstance(value, float) else value)


def _sum_profile(value: Any) -> Any:
    """Return the total of a list of amounts, which has no years to go under, or else `value`."""
    if isinstance(value, list) and all(isinstance(item, int | float | Decimal) for item in value):
        return sum((Decimal(str(amount)) for amount in value), Decimal())
    return _format_list(value)


def _format_list(values: Any) -> Any:
    """Join a list by semicolons, and return anything else as it is."""
    if not isinstance(values, list):
        return values
    texts = [NO_BOUND if value is None else _format_value(value) for value in values]
    # The reader rejects the text 1.234 as ambiguous, but not 1.234; or 1.2340.
    return "; ".join(texts) + ";" * (len(texts) == 1)


class _ProjectTable:
    """One row for each project or option, with lists under years and estimates in parts."""

    def __init__(self, document: Document) -> None:
        self._periods = document.get("periods") or []
        self._labels = Calendar(self._periods).extended_labels if self._periods else []
        self.uncertain_columns: dict[str, None] = {}
        self.scenario_rows: list[dict[Any, Any]] = []
        if probabilities := document.get("scenario_probabilities"):
            self._add_scenarios({"column": "probability"}, probabilities)
        choices = [
            (option.get("id"), self._split_estimates(choice, option.get("id")))
            for project in document["projects"]
            for option, choice in zip(
                list_options(project) or [{}], merge_options(project), strict=True
            )
        ]
        self._keys = dict.fromkeys(
            key for _, row in choices for key in row if key != "starts" or not self._periods
        )
        self._yearly = {key for _, row in choices for key in row if isinstance(row[key], list)} - {
            "starts"
        }
        if self._periods and ("duration" in self._keys or "cost" in self._yearly):
            # A single cost beside a duration would be read as spread over it.
            self._yearly |= {"cost", "cost low", "cost high"} & self._keys.keys()
        self.has_negative_amounts = any(
            format_cell(amount).startswith("-")
            for row in (*(row for _, row in choices), *self.scenario_rows)
            for value in row.values()
            for amount in to_list(value)
        )
        self.has_options = any(option_id is not None for option_id, _ in choices)
        self._period_count = len(self._periods)
        self.current_column = "today" if "current" in document else None
        while self.current_column in self._keys:
            self.current_column = f"{self.current_column}_"
        current = document.get("current", {})
        self.rows = [
            self._build_row(row, option_id, current.get(row["id"])) for option_id, row in choices
        ]

    def _add_scenarios(self, row: Document, values: list[Any]) -> None:
        cells = {
            f"scenario {number}": _format_list(value) for number, value in enumerate(values, 1)
        }
        self.scenario_rows.append(row | cells)

    def _split_estimates(self, choice: Document, option_id: str | None) -> Document:
        row: Document = {}
        for key, value in choice.items():
            if key == "options" and isinstance(value, list):
                continue
            if not isinstance(value, dict):
                row[key] = value
            elif "scenarios" in value:
                row[key] = None
                self._add_scenarios(
                    {"project": choice["id"], "option": option_id, "column": key},
                    value["scenarios"],
                )
            else:
                self.uncertain_columns[key] = None
                for part in ("low", "likely", "high", "probability", "percentiles"):
                    if part in value:
                        cell = _format_list(value[part]) if part == "percentiles" else value[part]
                        row[key if part == "likely" else f"{key} {part}"] = cell
                row |= {f"{key} probability": 1} if value.keys() == {"likely"} else {}
        return row if self._periods else {key: _sum_profile(value) for key, value in row.items()}

    def _format_heading(self, column: str, index: int) -> int | str:
        if index >= len(self._labels):
            raise InputError("an amount lies too many periods past the last")
        label = self._labels[index]
        return (
            int(label)
            if column == "cost" and label.isdigit() and is_year(label)
            else f"{column} {label}"
        )

    def list_headings(self) -> list[int | str]:
        headings: list[int | str] = ["id", *(["option"] if self.has_options else [])]
        for key in self._keys:
            indices = range(self._period_count)
            headings += (
                [self._format_heading(key, i) for i in indices] if key in self._yearly else [key]
            )
        return headings

    def list_roles(self) -> list[str]:
        """Declare the plain columns, so that no heading or content is taken for another role."""
        parts = (f"{name} {part}" for name in self.uncertain_columns for part in ESTIMATE_PARTS)
        derived = {"id", "name", *self._yearly, *parts}
        return [
            f"{key}={key if key == 'duration' and self._periods else DATA_ROLE}"
            for key in self._keys
            if key not in derived
        ]

    def _build_row(
        self, choice: Document, option_id: str | None, entry: Document | None
    ) -> dict[Any, Any]:
        row: dict[Any, Any] = dict(choice) | ({} if option_id is None else {"option": option_id})
        is_current = entry is not None and entry.get("option") in (None, option_id)
        today = entry.get("start") if is_current and entry else None
        if self._periods:
            self._add_schedule(row, today)
        if self.current_column is not None:
            row[self.current_column] = ("yes" if today is None else today) if is_current else None
        return row

    def _add_schedule(self, row: dict[Any, Any], today: object) -> None:
        starts = sorted(set(map(self._periods.index, row.pop("starts", self._periods[:1]))))
        anchor = (
            self._periods.index(today)
            if today in map(self._periods.__getitem__, starts)
            else starts[0]
        )
        cost = row.get("cost")
        profile = cost if isinstance(cost, list) else [cost]
        if len(profile) != max(count_spend_periods(profile), 1) and row.get("duration") is None:
            row["duration"] = len(profile)
        for key in self._yearly & row.keys():
            amounts = row.pop(key)
            for index, amount in enumerate(
                amounts if isinstance(amounts, list) else [amounts], anchor
            ):
                row[self._format_heading(key, index)] = amount
                self._period_count = max(self._period_count, index + 1)
        is_contiguous = starts[-1] - starts[0] + 1 == len(starts)
        row["earliest start"] = self._periods[starts[0]] if is_contiguous else None
        is_fixed = len(starts) == 1 and today in (None, self._periods[anchor])
        # A blank latest start leaves a fixed project to --slip, as it is in JSON.
        row["latest start"] = self._periods[starts[-1]] if is_contiguous and not is_fixed else None
        if not is_contiguous:
            row["starts"] = _format_list([self._periods[index] for index in starts])
        # The first amount in a year otherwise marks the start.
        if self._yearly and not ("cost" in self._yearly and profile[0]):
            row["start"] = self._periods[anchor]


def _iterate_settings(document: Document, projects: _ProjectTable) -> Iterator[list[Any]]:
    yield ["name", document.get("name")]
    for column, sense in document.get("objectives", DEFAULT_OBJECTIVES).items():
        yield [f"{sense}imize", column]
    yield from ([key, document.get(key)] for key in ("budget", "max_projects"))
    optional: Rows = [
        ["periods", _format_list(document.get("periods"))],
        ["current", projects.current_column],
        ["option_column", "option" if projects.has_options and "periods" not in document else None],
        *(["uncertain", column] for column in projects.uncertain_columns),
        ["sample_count", document.get("sample_count")],
        ["outflows", "positive" if projects.has_negative_amounts else None],
        *(["role", role] for role in projects.list_roles()),
    ]
    yield from (row for row in optional if row[1] is not None)


def _build_where(entry: Document) -> Document:
    def format_test(test: Any) -> Any:
        if isinstance(test, dict):
            return f"not {_format_value(format_test(test['not']))}"
        if isinstance(test, list):
            return "; ".join(_format_value(format_test(value)) for value in test)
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
    )
    cells = {
        key.replace("_", " "): "yes" if limit[key] is True else _format_list(limit[key])
        for key in keys
        if limit.get(key) is not None and limit[key] is not False
    }
    if limit.get("measure") == "share" and not limit.get("where") and "for each" not in cells:
        # The reader takes a share without a condition for a mistake.
        return cells | _build_where({"where": {"id": {"not": None}}})
    return cells | _build_where(limit)


def _is_budget(limit: Document) -> bool:
    return bool(limit.get("per_period")) and "min" not in limit and not limit.get("measure")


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


def _build_metric(name: str, metric: Document) -> Document:
    formula = ""
    for column, coefficient in metric["sum"].items():
        term = column if column.isidentifier() else '"{}"'.format(column.replace('"', '""'))
        factor = "" if abs(coefficient) == 1 else f"{_format_value(coefficient).lstrip('-')} * "
        formula += f" {'-' if coefficient < 0 else '+'} {factor}{term}"
    tail = metric.get("tail")
    rate = metric.get("discount_rate")
    return {
        "name": name,
        "formula": formula.removeprefix(" +").strip(),
        "discount rate": None if rate is None else _format_percentage(rate),
        "tail": tail and f"{tail['side']} {_format_percentage(tail['share'])}",
    }


def _format_percentage(fraction: float | Decimal) -> str:
    return f"{Decimal(str(fraction)).scaleb(2):f}%"


def _iterate_rules(document: Document) -> Iterator[list[Any]]:
    references, rules = ProjectReferenceResolver(document["projects"]), document.get("rules", ())
    has_lag = any("lag" in rule for rule in rules)
    yield ["name", "project", "rule", *["lag"] * has_lag, "projects"]
    for rule in rules:
        (kind,) = (key for key in rule if key in RULE_KINDS)
        row = [
            rule.get("name"),
            rule.get("project"),
            kind.replace("_", " "),
            *[rule.get("lag")] * has_lag,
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
