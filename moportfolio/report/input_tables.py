"""The tables that record the input: its limits, rules, links, skipped rows and settings."""

from decimal import Decimal

import numpy as np

from moportfolio.analysis.decision import Decision
from moportfolio.analysis.portfolios import get_column_label
from moportfolio.core.version import __version__
from moportfolio.portfolio.model.instance import Instance, Limit
from moportfolio.portfolio.results.verification import compute_limit_values
from moportfolio.portfolio.schema.rule_kinds import RULE_DESCRIPTIONS
from moportfolio.report import text
from moportfolio.report.highlights import list_featured
from moportfolio.report.labels import format_constraint_label
from moportfolio.report.tables import Cell, Table, convert_units, round_cell


def _convert_limit_value(limit: Limit, value: Decimal | None) -> Cell:
    """Return a bound or a value of `limit` as a cell: a share as a percentage."""
    if value is None or limit.measure == "share":
        return None if value is None else float(value)
    return text.round_amount(value, 3) if limit.denominator else round_cell(value, limit.amounts)


def build_limit_table(decision: Decision) -> Table:
    """Return each limit with its bounds and its value in each featured portfolio."""
    instance, featured = decision.front.instance, list_featured(decision)
    rows: list[list[Cell]] = []
    for limit in instance.limits:
        is_share = limit.measure == "share"
        bounds = [float(b) if is_share and b is not None else b for b in (limit.min, limit.max)]
        rows.append([text.format_limit_name(limit), *bounds])
    if featured and rows:
        values = compute_limit_values(instance, np.stack([entry.bits for entry in featured]))
        for row, limit, limit_values in zip(rows, instance.limits, values, strict=True):
            row += [_convert_limit_value(limit, value) for value in limit_values]
    # The funds' limit of 0 on unpaid cost says nothing; the sources and uses show their use.
    rows = [row for row, limit in zip(rows, instance.limits, strict=True) if not limit.is_funding]
    return Table(["Limit", "At least", "At most", *(entry.mark for entry in featured)], rows)


def build_rule_table(instance: Instance) -> Table:
    """Return each rule in words."""
    rows, names = [], list(text.get_display_names(instance).values()) if instance.rules else []
    for number, rule in enumerate(instance.rules, 1):
        subject = "" if rule.project is None else names[rule.project]
        meaning = RULE_DESCRIPTIONS[rule.kind].meaning.format(subject)
        if rule.option is not None:
            meaning += f", in its option {rule.option}"
        if rule.if_succeeds:
            meaning += ", and goes ahead only if they succeed"
        if rule.lag:
            meaning += f", with a lag of {rule.lag}"
        # An unnamed rule's label only repeats the other two cells.
        is_named = format_constraint_label(rule.label) == rule.label
        label = rule.label if is_named else f"rule {number}"
        rows.append([label, meaning, "; ".join(names[member] for member in rule.members)])
    return Table(["Rule", "What it says", "Projects"], rows)


def build_link_table(instance: Instance, max_count: int) -> Table:
    """Return what each of the first `max_count` linked pairs adds when both are chosen."""
    # A link between projects has a row for each pair of their variables; the first is shown.
    project_ends = instance.variables.project_indices[instance.link_ends]
    links = np.sort(np.unique(project_ends, axis=0, return_index=True)[1])[:max_count]
    columns = {
        name: column
        for name, column in instance.columns.items()
        if column.quadratic_coefficients.any()
    }
    ends = np.array(instance.ids, object)[project_ends[links]].T.tolist()
    amounts = [
        convert_units(column.quadratic_coefficients[links], column) for column in columns.values()
    ]
    return Table(["Project", "Linked with", *columns], list(zip(*ends, *amounts, strict=True)))


def build_skipped_table(instance: Instance) -> Table:
    """Return the rows of the input that are not projects."""
    rows = [(entry.row, entry.reason) for entry in instance.source.skipped]
    return Table(["Row", "Why it is not a project"], rows)


def build_record_table(decision: Decision, *, names_options: bool = True) -> Table:
    """Return what it takes to repeat the solve, with `names_options` on the command line."""
    front, source = decision.front, decision.front.instance.source
    settings = [
        f"{name.replace('_', ' ')} {value}"
        for name, value in front.settings.items()
        if value is not None
    ]
    bounds = (f"{name} {bound:,.10g}" for name, bound in (front.bounds or {}).items())
    entries: list[tuple[str, Cell]] = [
        ("Status", front.status.value),
        ("Relative gap", None if front.relative_gap is None else f"{front.relative_gap:.6g}"),
        ("Proven bounds", "; ".join(bounds)),
        ("Input file", source.file),
        ("SHA-256 of the input", source.sha256),
        ("Sheet", source.sheet),
        ("Header row", source.header_row and str(source.header_row)),
        ("Input options", " ".join(source.options) if names_options else None),
        ("Column of today's plan", decision.current_column),
        *(
            (f"Full heading of {label}", name)
            for name in front.instance.columns
            if (label := get_column_label(front.instance, name)) != name
        ),
        ("Columns not used", "; ".join(source.unused_columns)),
        *(("How it was read", note) for note in source.notes),
        ("Left out for missing figures", "; ".join(source.incomplete_names)),
        ("Settings", ", ".join(settings)),
        ("Made with", f"moportfolio {__version__}"),
    ]
    return Table(["Item", "Value"], [entry for entry in entries if entry[1]])
