"""The help sheet of a workbook, which explains the sheets that it has."""

from collections.abc import Iterable

from moportfolio.portfolio.writers.workbook_layout import Rows

_HELP = {
    "projects": """
projects | One row for each project, or for each option of a project.
- option | Rows with one id are alternatives, such as treatments. At most one is chosen.
- years | The spend as scheduled today. Other columns take years as "staff 2027".
- earliest, latest start | The years in which the project may start. If blank, it does not move.
- requires, after | The project is chosen only with these. With "after", it starts once they end.
- if succeeds | The project goes ahead only if these succeed, by their "probability".
- must | "in" forces the project in, and "out" keeps it out.
- min funding | The project may be funded in part, from this share up, in steps of 1%.
- min, max quantity | The amounts are for one unit, and the number of units is chosen.
- today | The start year in today's plan, or yes; blank if the project is not in it.""",
    "settings": """
settings | A "maximize" or "minimize" row for each objective, with its column or formula.
- periods | The years of the plan. "slip" lets every project start up to that many later.
- role | Says what a column is. "data" is a column with no meaning of its own.""",
    "budgets": """
budgets | A cap for each year. With "carry over", what is not spent stays available.""",
    "funds": """
funds | The funds pay all cost, and are drawn in this order. Give years, or "available" in all.
- where | The projects that the fund may pay: "area = roads, water".
- max share | The most that it pays of a project's cost.
- carry over | What is not drawn in a year stays available.""",
    "columns": """
columns | How a column falls in time. By default, it moves with the project.
- timing | every year from its start, every year after it ends, or fixed years; or, as the cost
| of doing nothing, until it starts or until it ends. Add "for 20 years" to end a series.
- escalation | The yearly rise of the column's amounts.
- tags | yes if a cell lists several categories, as "sport, education".
- per unit | no if the amount does not scale with the project's quantity.""",
    "metrics": """
metrics | A named formula, usable as an objective or in a limit.
- sums | benefit - cost; normalized(60 * strategy + 40 * safety); drawn from bond
- groups | people once for each town; min(benefit for each ward); benefit where ward = east
- years | max(cost per year); npv - 80 * excess(staff per year, 40)""",
    "groups": """
groups | A row for each group. Formulas name its columns, as in "weighted by people".""",
    "limits": """
limits | Each row bounds a total, a share of the chosen projects' total, or an average.
- limit | A limit in words: "cost <= 900 from 2027 to 2029", "cost <= 900 with 90% confidence".
- for each | Repeats the limit for each value of a column.
- where | Counts only some projects: "ward = east, south" or "ward != north".""",
    "links": """
links | When both projects are chosen, the amounts are added to those columns' totals.
- within | The link counts only if the two starts are at most this many years apart.""",
    "rules": """
rules | include, exclude, at most one, exactly one or all or none: fill in projects.
| requires, requires any, after or excludes: fill in project as well.""",
    "scenarios": """
scenarios | A row for each uncertain amount, and a column for each scenario.""",
    "correlations": """
correlations | How closely the estimates of the matching projects move together, from 0 to 1.""",
}


def build_help_sheet(sheet_names: Iterable[str]) -> Rows:
    lines = [
        "where | what to write",
        "to solve | moportfolio solve FILE.xlsx --out report.html",
        *(line for name in sheet_names for line in _HELP[name].strip().splitlines()),
        "any sheet | Only the projects are needed. Delete the rows or sheets that you do not use.",
    ]
    return [[cell.strip() or None for cell in line.split("|")] for line in lines]
