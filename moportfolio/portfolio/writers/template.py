"""Filled-in workbooks to start from. Their towns and firms are imaginary."""

from pathlib import Path
from typing import Literal

from moportfolio.formats.atomic import write_atomically
from moportfolio.portfolio.writers.workbook_layout import Rows
from moportfolio.portfolio.writers.workbook_output import write_sheets

TemplateKind = Literal["basic", "multi-year", "uncertain"]


def _parse_rows(text: str) -> Rows:
    """Split lines at "|". A cell of digits becomes a number, and an empty one None."""

    def parse_cell(cell: str) -> object:
        if cell.lstrip("-").replace(".", "", 1).isdigit():
            return float(cell) if "." in cell else int(cell)
        return cell or None

    return [
        [parse_cell(cell.strip()) for cell in line.split("|")] for line in text.strip().splitlines()
    ]


_COMMON_HELP = """
any sheet | Only the projects are needed. Delete the rows or sheets that you do not use.
"""

_BASIC = {
    "projects": """
id|name|area|cost 2027|cost 2028|benefit|risk|requires|excludes|at_most_one|must|today
dam     | Dam safety works        | water   | 180 |  60 |  200 |  4 | | | | in | yes
mains   | Water main renewal      | water   | 220 | 180 |  690 | 18 | | | | | yes
meters  | Smart water meters      | water   |  90 |  70 |  380 | 16
leaks   | Leak detection          | water   |  30 |  40 |  240 |  9 | meters
patch   | Bridge repair           | roads   | 150 |   0 |  310 |  8 | | | river crossing | | yes
bridge  | New bridge              | roads   | 260 | 420 | 1150 | 46 | | | river crossing
street  | High street resurfacing | roads   |  60 | 140 |  330 |  7 | | | | | yes
cycle   | Cycle lanes             | roads   |  40 |  90 |  270 | 11 | street, lights
parking | Riverside car park      | roads   | 110 |  50 |  290 | 14 | | park | | | yes
park    | Riverside park          | leisure |  70 |  80 |  320 |  6
pool    | Pool refurbishment      | leisure | 130 | 160 |  420 | 24
library | Library extension       | leisure |  50 | 170 |  300 | 12 | | | | | yes
solar   | Solar roofs             | energy  | 120 |  20 |  360 | 10
battery | Battery storage         | energy  |   0 | 150 |  250 | 21 | solar
lights  | LED street lights       | energy  |  80 |  30 |  280 |  3
tram    | Tram study              | roads   |  60 |  60 |  150 | 30 | | | | out
""",
    "settings": """
setting      | value
name         | A town's two-year plan (amounts in thousands)
maximize     | benefit
minimize     | risk
budget
max_projects | 10
""",
    "limits": """
name                  | column    | min | max | where area
the 2027 budget       | cost 2027 |     | 900
the 2028 budget       | cost 2028 |     | 850
roads cap             | cost 2028 |     | 500 | roads
something for leisure |           |   1 |     | leisure
""",
    "links": """
project | with   | cost 2028 | name                    | benefit | risk
mains   | street |       -45 | dig the street once
solar   | pool   |           | cheaper heating         |      60
cycle   | park   |           |                         |      40
bridge  | mains  |           | both need the same crew |         | 12
""",
    "rules": """
name                   | project | rule         | projects
the pool needs savings | pool    | requires any | solar, meters
""",
    "help": """
where | what to write
to solve | moportfolio solve FILE.xlsx --current today --out report.html
projects | One row for each project. Add, rename or delete columns as you like.
- requires | The project is chosen only with all of these. Separate ids by commas.
- excludes | The project is never chosen with any of these.
- at_most_one | Give alternatives the same label. At most one of them is chosen.
- must | "in" forces the project in, and "out" keeps it out.
- today | Marks the current plan, for --current.
settings | A "maximize" or "minimize" row for each objective, with its column.
- budget | The most that the column "cost" may sum to. Yearly budgets go under limits.
limits | Each row bounds the sum of a column or, with no column, the number of projects.
- where area | Counts only the projects with this value. Any column can follow "where".
links | When both projects are chosen, the amounts are added to those columns' totals.
rules | include, exclude, at most one, exactly one or all or none: fill in projects.
| requires, requires any or excludes: fill in project as well.""",
}

_MULTI_YEAR = {
    "projects": """
id|option|name|ward|2027|2028|2029|2030|2031|benefit|risk|\
earliest start|latest start|after|must|today
dam    |      |Dam safety works  |north |180|120|   |   |   | 420|2|2027|2028|      |in|2027
design |      |Water main design |south | 40|   |   |   |   |   0|1|2027|2028|      |  |2027
mains  |full  |Water main renewal|south |   |200|300|   |   |1050|4|2028|2030|design|  |2028
mains  |half  |Water main renewal|south |   |100|150|   |   | 600|2|2028|2030|design
bridge |repair|River bridge      |centre|150|   |   |   |   | 330|2|2027|2029|      |  |2027
bridge |new   |River bridge      |centre|   |160|260|200|   |1300|5|2027|2029
street |      |High street       |centre|   |   |   |140| 60| 400|2|2029|2030|      |  |2030
cycle  |      |Cycle lanes       |centre|   |   |   |   | 90| 230|2|2029|2031|street
school |      |School extension  |east  |   |   |120|220|   | 700|3|2027|2030|      |  |2029
clinic |      |Health centre     |east  |   |140|110|   |   | 520|3|2027|2030
park   |      |Riverside park    |south | 70| 80|   |   |   | 320|1|2027|2030|      |  |2027
pool   |      |Pool refurbishment|north |   |   |   |130|160| 470|4|2028|2030|      |  |2030
solar  |      |Solar roofs       |north |   |120| 20|   |   | 340|2|2027|2029
battery|      |Battery storage   |north |   |   |   |150|   | 290|4|2029|2031|solar
lights |      |LED street lights |east  | 80| 30|   |   |   | 280|1|    |    |      |  |2027
""",
    "settings": """
setting  | value
name     | A town's five-year plan (amounts in thousands)
periods  | 2027-2031
maximize | npv
minimize | risk
current  | today
""",
    "budgets": """
name               | column | 2027 | 2028 | 2029 | 2030 | 2031 | carry over | where
the capital budget | cost   |  550 |  450 |  450 |  450 |  300 | yes
""",
    "metrics": """
name | formula        | discount rate | tail
npv  | benefit - cost | 5%
""",
    "limits": """
name              | column | measure | min | max | weight | for each | where
the equity share  | cost   | share   | 30% |     |        |          | ward = east, south
the average risk  | risk   | average |     | 2.8
the cap on a ward | cost   |         |     | 900 |        | ward
""",
    "help": """
where | what to write
to solve | moportfolio solve FILE.xlsx --out report.html
to re-plan | moportfolio solve FILE.xlsx --maximize npv --minimize changes
projects | One row for each project, or for each option of a project.
- option | Rows with one id are alternatives, such as funding levels. At most one is chosen.
- years | The spend as scheduled today. Other columns take years as "staff 2027".
- earliest, latest start | The years in which the project may start. If blank, it does not move.
- after | The project is chosen only with these, and starts once they have ended.
- must | "in" forces the project in, and "out" keeps it out.
- today | The start year in today's plan; blank if the project is not in it.
settings | "periods" declares the years. "slip" lets every project start up to that many later.
budgets | A cap for each year. With "carry over", what is not spent stays available.
metrics | A named sum of columns, usable as an objective or in a limit, discounted by year.
limits | Each row bounds a total, a share of the chosen projects' total, or an average.
- for each | Repeats the limit for each value of a column.
- where | Counts only some projects: "ward = east, south" or "ward != north".""",
}

_UNCERTAIN = {
    "projects": """
id|name|cost low|cost|cost high|profit low|profit|profit high|probability|risk group|requires
cell     | Solid-state cell      | 260 | 320 | 520 | 900 | 1900 | 3600 | 0.35 | batteries
anode    | Silicon anode         | 150 | 180 | 280 | 400 |  720 | 1200 | 0.6  | batteries
pack     | Lighter pack          |  90 | 110 | 150 | 200 |  290 |  380 | 0.9  | batteries
recycle  | Cell recycling line   | 170 | 200 | 300 | 250 |  520 |  900 | 0.75 | batteries
charger  | Fast charger          | 120 | 140 | 210 | 260 |  450 |  700 | 0.8  | charging
wireless | Wireless charging     | 140 | 170 | 290 | 300 |  900 | 1900 | 0.4  | charging | charger
grid     | Vehicle-to-grid unit  | 100 | 130 | 200 | 150 |  480 |  950 | 0.55 | charging | charger
fleet    | Fleet dashboard       |  50 |  60 |  90 | 110 |  170 |  240 | 0.95 | software
health   | Battery health model  |  60 |  80 | 130 | 120 |  300 |  560 | 0.7  | software
route    | Range planner         |  40 |  50 |  80 |  60 |  130 |  220 | 0.85 | software
motor    | Magnet-free motor     | 200 | 240 | 390 | 500 | 1100 | 2000 | 0.45 | drives
inverter | Cheaper inverter      |  80 |  90 | 120 | 190 |  230 |  280 | 1    | drives
""",
    "settings": """
setting     | value
name        | A battery maker's research portfolio (amounts in thousands)
maximize    | net profit
maximize    | bad-case profit
budget      | 1100
uncertain   | cost, profit
correlation | 0.5
""",
    "metrics": """
name            | formula       | discount rate | tail
net profit      | profit - cost
bad-case profit | profit - cost |               | worst 10%
""",
    "limits": """
name             | limit
the cost overrun | worst 10% of cost at most 1250
""",
    "help": """
where | what to write
to solve | moportfolio solve FILE.xlsx --out report.html
projects | One row for each project.
- low, high | The least and the most that an amount can be, beside its most likely value.
- probability | The chance of success. A project that fails has its cost and no profit.
- risk group | The estimates of projects with one label move together.
settings | "uncertain" names the columns whose estimates are used.
- correlation | How closely the projects of a risk group move together, from 0 to 1.
- budget | It caps the mean cost. The summary gives the chance of spending more.
metrics | A named sum of columns. With a tail, it is the mean of the worst outcomes.
limits | Each row is a limit in words, as --limit takes it.""",
}

_TEMPLATES = {"basic": _BASIC, "multi-year": _MULTI_YEAR, "uncertain": _UNCERTAIN}


def build_template(kind: TemplateKind) -> dict[str, Rows]:
    sheets = _TEMPLATES[kind] | {"help": _TEMPLATES[kind]["help"] + _COMMON_HELP}
    return {name: _parse_rows(text) for name, text in sheets.items()}


def write_template(path: Path, kind: TemplateKind = "basic") -> None:
    with write_atomically(path) as temporary:
        write_sheets(build_template(kind), temporary)
