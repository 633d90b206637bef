"""Each size in docs/limits.md is the constant that the code enforces."""

import csv
import pkgutil

import pytest

from moportfolio.portfolio.schema.document import MAX_ENTRIES
from tests.repository.manual import DOCS, parse_tables, read_section

# For each section, the limit of each row in order: a value, or the name of its constant.
LIMITS = {
    "Instances": [
        MAX_ENTRIES["projects"],
        "portfolio.schema.document:MAX_OBJECTIVES",
        MAX_ENTRIES["links"],
        MAX_ENTRIES["rules"],
        "portfolio.schema.document:MAX_COLUMN_LIMIT_COUNT",
        "portfolio.model.limits:MAX_EXPANDED_LIMIT_COUNT",
        "portfolio.model.limits:MAX_LIMIT_AMOUNTS",
        "formats.values:MAX_DIGITS",
        "portfolio.readers.expressions:MAX_EXPRESSION_LENGTH",
        "portfolio.readers.formulas:MAX_NESTING_DEPTH",
        "formats.content:MAX_BYTES",
        "formats.text:MAX_LINES",
        "formats.json_loading:MAX_VALUES",
        "formats.json_loading:MAX_CONTAINERS",
        "formats.json_loading:MAX_KEYS",
        "core.options:MAX_WEIGHT_COUNT",
        "core.options:MAX_THREAD_COUNT",
    ],
    "Plans, funds and uncertainty": [
        "portfolio.schema.amounts:MAX_PERIOD_COUNT",
        "portfolio.schema.amounts:MAX_OPTION_COUNT",
        "portfolio.model.variable_reading:MAX_VARIABLE_COUNT",
        "portfolio.model.links:MAX_VARIABLE_LINK_COUNT",
        "portfolio.model.profiles:MAX_PROFILE_CELLS",
        MAX_ENTRIES["metrics"],
        MAX_ENTRIES["funds"],
        "portfolio.model.grouping:MAX_CELL_COUNT",
        "portfolio.model.grouping:MAX_CELL_ENTRY_COUNT",
        "portfolio.schema.amounts:MAX_SCENARIO_COUNT",
        "portfolio.model.scenarios:MAX_OUTCOME_CELLS",
        "portfolio.model.table:MAX_TAIL_CELLS",
        "portfolio.formulation.expansion:MAX_TERM_CELLS",
        MAX_ENTRIES["correlations"],
        "portfolio.model.gates:MAX_GATE_SIZE",
    ],
    "Saved results": [
        "portfolio.results.loading:MAX_STREAMED_BYTES",
        "portfolio.results.loading:MAX_RESULT_BYTES",
        "portfolio.results.loading:MAX_RESULT_VALUES",
    ],
    "Spreadsheets": [
        "formats.tabular.workbook_archive:MAX_UNPACKED_BYTES",
        "formats.tabular.workbook_archive:MAX_TEXT_BYTES",
        "formats.tabular.table:MAX_CELLS",
        csv.field_size_limit(),
        "portfolio.readers.spreadsheet.projects:MAX_ROWS",
        "formats.tabular.header:MAX_COLUMNS",
        "portfolio.readers.periods:MAX_LATER_PERIODS",
    ],
    "Analyses and exports": [
        "analysis.groups:MAX_GROUP_COUNT",
        "analysis.priority_list:MAX_FACTOR_COUNT",
        "analysis.sensitivity:MAX_FACTOR_COUNT",
        "portfolio.writers.qubo:MAX_INTERACTION_COUNT",
    ],
    "The application": [
        "web.routes:MAX_UPLOAD_BYTES",
        "web.routes:MAX_DOCUMENT_BYTES",
        "web.bodies:MAX_TIME_LIMIT_SECONDS",
    ],
    "Pages and the workbook report": [
        "web.service:MAX_VIEW_ROW_COUNT",
        "report.page:MAX_ROW_COUNT",
        "report.risk_view:MAX_ROW_COUNT",
        "report.view:MAX_TOTAL_COUNT",
        "report.view:MAX_LIMIT_COUNT",
        "web.controls:MAX_LIMIT_GROUP_COUNT",
        "report.graph:MAX_NODE_COUNT",
        "report.graph:MAX_EDGE_COUNT",
        "report.listing:MAX_PORTFOLIO_COUNT",
        "report.listing:MAX_TOTAL_COUNT",
        "report.listing:MAX_CHARACTER_COUNT",
        "report.workbook:MAX_LINK_COUNT",
    ],
    "Road networks": [
        "routing.stops:MAX_STOPS",
        "routing.fleet.problem:MAX_VEHICLES",
        "routing.readers.stops_file:MAX_ROWS",
        "routing.loading:MAX_BYTES",
    ],
    "Graph files": [
        "graphs.readers.dispatch:MAX_BYTES",
        "graphs.readers.dispatch:MAX_DOCUMENT_CHARACTERS",
        "graphs.graph:MAX_EDGES",
        "graphs.readers.dispatch:MAX_LINE_CHARACTERS",
        "graphs.graph:MAX_NODES",
        "graphs.graph:MAX_EDGES",
        "graphs.readers.matrices:MAX_MATRIX_NODES",
        "graphs.graph:MAX_CITIES",
        "graphs.tracing.trace:MAX_TRACE_NODES",
    ],
    "GraphML and node-link JSON": [
        "formats.graph.graphml:MAX_TAGS",
        "formats.graph.graphml:MAX_DEPTH",
        "formats.graph.node_link:MAX_CONTAINERS",
        "formats.graph.node_link:MAX_VALUES",
        "formats.graph.raw_graph:MAX_MAGNITUDE",
    ],
}


@pytest.mark.parametrize("heading", LIMITS)
def test_sizes_equal_constants(heading):
    [[_, *rows]] = parse_tables(read_section(DOCS / "limits.md", heading))
    for (label, text), limit in zip(rows, LIMITS[heading], strict=True):
        expected = pkgutil.resolve_name(f"moportfolio.{limit}") if isinstance(limit, str) else limit
        size = float(text.replace(",", "").replace(" MB", "e6").replace("10¹⁵", "1e15"))
        assert size == expected, label


def test_limit_checks_cover_all_tables():
    assert len(parse_tables((DOCS / "limits.md").read_text("utf-8"))) == len(LIMITS)
