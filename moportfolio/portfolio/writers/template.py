"""Filled-in workbooks to start from. Their towns and firms are imaginary."""

from pathlib import Path
from typing import Literal

from moportfolio.formats.atomic import write_atomically
from moportfolio.portfolio.writers.workbook_help import build_help_sheet
from moportfolio.portfolio.writers.workbook_layout import Rows
from moportfolio.portfolio.writers.workbook_output import write_sheets

TemplateKind = Literal["basic", "multi-year", "uncertain", "funded", "assets"]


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
    "links": """
project | with   | name                | benefit | within
mains   | street | dig the street once |      45 | 0
""",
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
the hard ceiling | worst 10% of cost at most 1250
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

_FUNDED = {
    "projects": """
id|name|area|2027|2028|2029|2030|benefit|operating cost|earliest start|latest start|after|\
min funding|must
bridge |Bridge replacement|transport|400|300|   |   |1500| 0|2027|2029
buses  |Electric buses    |transport|   |240|   |   | 420|10|2027|2030|     |50%
street |High street       |transport|   |   |160|   | 330| 0|2028|2030
cycle  |Cycle lanes       |transport|   |   |   | 90| 210| 5|2029|2030|street
mains  |Water main renewal|water    |   |180|180|   | 760| 0|2027|2029
plant  |Treatment upgrade |water    |260|   |   |   | 380|15|2027|2028|     |   |in
meters |Smart water meters|water    |   |   |110|   | 190| 5|2027|2030
library|Branch library    |community|   |220|140|   | 640|40|2027|2029
pool   |Indoor pool       |community|   |   |280|200| 820|55|2028|2029
station|Fire station      |community|190|130|   |   | 700|35|2027|2029
park   |Riverside park    |community| 80|   |   |   | 180|10|2027|2030
""",
    "settings": """
setting  | value
name     | A city's funded plan (amounts in thousands)
periods  | 2027-2030
maximize | benefit
minimize | debt
""",
    "funds": """
name            | 2027 | 2028 | 2029 | 2030 | available | where            | max share | carry over
transport grant |      |      |      |      |       450 | area = transport | 50%
water fund      |  180 |  150 |  150 |  150 |           | area = water     |           | yes
general fund    |  160 |  160 |  170 |  170 |           |                  |           | yes
bond            |      |      |      |      |      1200
""",
    "columns": """
column         | timing                   | escalation
cost           | moves with the project   | 3%
operating cost | every year after it ends
""",
    "budgets": """
name                 | column         | 2027 | 2028 | 2029 | 2030
the operating budget | operating cost |   20 |   40 |   80 |  100
""",
    "metrics": """
name | formula
debt | drawn from bond
""",
    "links": """
project | with   | name                | benefit | within
mains   | street | dig the street once |      90 | 0
""",
}

_ASSETS = {
    "projects": """
id|option|name|km|cost|duration|patching|upkeep|\
poor km 2027|poor km 2028|poor km 2029|poor km 2030|poor km 2031|earliest start|latest start
high   |resurface|High Street |3| 180|1|40|12|3|3|3|3|3|2027|2030
high   |rebuild  |High Street |3| 260|2|  | 0| | | | | |2027|2029
mill   |resurface|Mill Lane   |2| 100|1|15| 8|0|2|2|2|2|2027|2030
ring   |resurface|Ring Road   |8| 420|1|70|30|0|0|8|8|8|2027|2030
ring   |rebuild  |Ring Road   |8| 560|2|  | 0| | | | | |2027|2029
quay   |resurface|Quayside    |1|  70|1|20| 4|1|1|1|1|1|2027|2030
station|resurface|Station Road|4| 210|1|25|15|0|0|0|4|4|2027|2030
farm   |seal     |Farm Road   |6| 120|1|10|25|6|6|6|6|6|2027|2030
farm   |resurface|Farm Road   |6| 200|1|  | 5| | | | | |2027|2030
school |resurface|School Way  |2|  90|1|10| 6|0|0|2|2|2|2027|2030
coast  |resurface|Coast Road  |9| 480|1|30|35|0|0|0|0|0|2027|2030
main   |renew    |Water main  |0| 150|1|45| 0|0|0|0|0|0|2028|2030
""",
    "settings": """
setting  | value
name     | A county's roads (amounts in thousands)
periods  | 2027-2031
minimize | whole cost
minimize | poor km
""",
    "columns": """
column   | timing
patching | until it ends
poor km  | until it ends
upkeep   | every year after it ends
""",
    "budgets": """
name             | column | 2027 | 2028 | 2029 | 2030 | 2031 | carry over
the works budget | cost   |  400 |  400 |  400 |  400 |  400 | yes
""",
    "metrics": """
name       | formula                  | discount rate
whole cost | cost + upkeep + patching | 4%
""",
    "limits": """
name                 | limit
the condition target | poor km at most 10% of all km per year from 2030
""",
    "links": """
project | with | name                | cost | within
main    | high | dig the street once |  -45 | 0
""",
}

_TEMPLATES = {
    "basic": _BASIC,
    "multi-year": _MULTI_YEAR,
    "uncertain": _UNCERTAIN,
    "funded": _FUNDED,
    "assets": _ASSETS,
}


def build_template(kind: TemplateKind) -> dict[str, Rows]:
    sheets = {name: _parse_rows(text) for name, text in _TEMPLATES[kind].items()}
    if "help" in sheets:
        return sheets | {"help": sheets["help"] + _parse_rows(_COMMON_HELP)}
    return sheets | {"help": build_help_sheet(sheets)}


def write_template(path: Path, kind: TemplateKind = "basic") -> None:
    with write_atomically(path) as temporary:
        write_sheets(build_template(kind), temporary)
