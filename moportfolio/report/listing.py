"""The workbook's table of portfolios, kept to a size that is quick to write and to open."""

import json
from collections.abc import Iterable

import numpy as np

from moportfolio.analysis.decision import Decision
from moportfolio.core.bitsets import count_set_bits
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.results.verification import compute_exact_totals
from moportfolio.portfolio.writers.selection_text import iterate_selection_texts
from moportfolio.report import highlights, tables, text
from moportfolio.report.tables import Cell, Table

# Past this much text, most portfolios are given by how they differ from one listed in full.
MAX_LISTED_CHARACTERS = 4_000_000
FULL_LIST_INTERVAL = 20
# Past any of these, the front is sampled.
MAX_PORTFOLIO_COUNT = 25_000
MAX_TOTAL_COUNT = 75_000
MAX_CHARACTER_COUNT = 16_000_000
MAX_SELECTION_BYTES = 2**24


def build_portfolio_table(decision: Decision) -> Table:
    """Return each portfolio's totals, its use of filtered limits, and its projects."""
    front, instance = decision.front, decision.front.instance
    letters = {entry.row: entry.letter for entry in decision.shortlist}
    limits = [
        limit
        for limit in instance.limits
        if limit.where and limit.measure == "total" and limit.period_index is None
    ]
    columns = [*instance.columns.values(), *(limit.amounts for limit in limits)]
    labels = _list_variable_labels(instance)
    label_length = sum(map(len, labels)) / len(labels) + 2
    max_count = min(MAX_PORTFOLIO_COUNT, MAX_TOTAL_COUNT // len(columns))
    max_count = min(max_count, MAX_SELECTION_BYTES // front.bits[0].nbytes)
    rows = _sample_rows(decision, max_count, label_length)
    bits = front.bits[rows]
    counts = count_set_bits(instance.variables.to_project_bits(bits))
    header = [
        "No.",
        "Shortlist",
        *instance.columns,
        *map(text.format_limit_name, limits),
        text.adapt_terms(instance, "Projects"),
    ]
    totals = compute_exact_totals(instance, columns, bits)
    cells: list[Iterable[Cell]] = [
        (rows + 1).tolist(),
        map(letters.get, rows.tolist()),
        *map(tables.convert_units, totals, columns, strict=True),
        counts.tolist(),
    ]
    for name, ratios in highlights.list_ratio_cells(decision, bits):
        header.append(name)
        cells.append(ratios)
    if decision.current:
        dominating_rows = set(decision.current.standing.beaten_by)
        header.append("Beats today's plan")
        cells.append("yes" if row in dominating_rows else None for row in rows.tolist())
    if counts.sum() * label_length <= MAX_LISTED_CHARACTERS:
        header.append(text.adapt_terms(instance, "Project ids"))
        selections = [bits]
    else:
        header += [
            text.adapt_terms(instance, "Has the projects of no."),
            "Plus these ids",
            "Less these ids",
        ]
        base_rows, *selections = _compute_differences(decision, rows)
        cells.append(row + 1 if row >= 0 else None for row in base_rows.tolist())
    cells += [
        (ids or None for ids in iterate_selection_texts(selection, labels, ", "))
        for selection in selections
    ]
    return Table(header, list(zip(*cells, strict=True)))


def _sample_rows(decision: Decision, max_count: int, label_length: float) -> np.ndarray:
    """A sparser sample has larger differences, so the length of its text is measured again."""
    while True:
        rows = highlights.sample_rows(decision, max_count)
        _, added, removed = _compute_differences(decision, rows)
        excess = count_set_bits(added | removed).sum() * label_length / MAX_CHARACTER_COUNT
        if excess <= 1 or max_count <= 2:
            return rows
        max_count = int(0.9 * min(max_count, len(rows)) / excess)


def _compute_differences(
    decision: Decision, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return for each of `rows` its base row (or -1), and the bits that it adds and removes.

    A base row is listed in full, so a reader never follows a chain.
    """
    bits = decision.front.bits[rows]
    is_full = np.isin(rows, [entry.row for entry in decision.shortlist])
    is_full[::FULL_LIST_INTERVAL] = True
    base_indices = np.maximum.accumulate(np.arange(len(rows)) * is_full)
    base_bits = np.where(is_full[:, None], 0, bits[base_indices])
    return np.where(is_full, -1, rows[base_indices]), bits & ~base_bits, base_bits & ~bits


def _list_variable_labels(instance: Instance) -> list[str]:
    """Return each variable's project id, followed by its option and start: "dam (full 2028)"."""
    ids, variables = list(map(_quote_ambiguous_id, instance.ids)), instance.variables
    if not variables.has_choices:
        return ids
    labels = []
    for variable, project in enumerate(variables.project_indices.tolist()):
        entry = variables.get_choice(variable).to_dict()
        if variable >= variables.choice_count:  # It adds to the quantity that is listed before it.
            entry = {"increment": f"+{entry['quantity']}"}
        choice = text.format_choice(instance, entry).replace(", ", " ")
        labels.append(f"{ids[project]} ({choice})" if choice else ids[project])
    return labels


def _quote_ambiguous_id(project_id: str) -> str:
    is_ambiguous = "," in project_id or '"' in project_id or project_id != project_id.strip()
    return json.dumps(project_id, ensure_ascii=False) if is_ambiguous else project_id
