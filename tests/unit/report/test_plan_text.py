"""What a planner reads about budgets, changes and columns."""

from decimal import Decimal

import pytest

import moportfolio as mp
from moportfolio.analysis.schedule import build_schedule
from moportfolio.report import change_text, highlights
from moportfolio.report.schedule_tables import build_budget_table

OPTIONS = [{"id": "full", "cost": 800, "value": 9}, {"id": "half", "cost": 500, "value": 5}]
PLAN = {
    "periods": [2027, 2028],
    "metrics": {"npv": {"sum": {"value": 1}, "discount_rate": 0.05}},
    "objectives": {"npv": "max"},
    "projects": [{"id": "dam", "starts": [2027, 2028], "options": OPTIONS}],
    "limits": [{"column": "cost", "per_period": True, "max": [412.5, 337.5], "carry_over": True}],
    "current": {"dam": {"option": "full", "start": 2027}},
}


@pytest.fixture(scope="module")
def front():
    return mp.solve(mp.Instance.from_dict(PLAN), time_limit=60)


def test_budget_text_keeps_extra_decimals(front):
    schedule = build_schedule(front.instance, front.bits[0])
    rows = build_budget_table(front.instance, schedule, schedule.budgets[0]).rows
    assert rows[0] == ["Budget", Decimal("412.5"), Decimal("337.5"), None]


def test_change_list_counts_moved_and_resized_project_once(front):
    decision = mp.decide(front, time_limit=60)
    change = decision.current.recovery[0].change
    expected = "resizes dam from full in 2027 to half in 2028"
    assert change_text.format_changed_projects(front.instance, change) == expected
    assert highlights.build_recovery_table(decision, 10).rows[0][-1] == "Resizes 1 project"


def test_notebook_table_shortens_discounted_total(front):
    assert "<td>4.7619048</td><td>500</td>" in front._repr_html_()


def test_totals_raises_input_error_for_unknown_name(front):
    with pytest.raises(mp.InputError, match=r'^unknown column "nvp"'):
        front[0].totals["nvp"]


def test_replace_moves_budget_of_custom_column(tmp_path):
    path = tmp_path / "projects.csv"
    path.write_text("id,Cost (k),profit,risk\na,1,1,1\nb,5,5,1\n")
    instance = mp.read(path, budget=2)
    assert mp.solve(instance)[0].projects == ["a"]
    assert mp.solve(instance.replace(budget=6))[0].projects == ["a", "b"]
