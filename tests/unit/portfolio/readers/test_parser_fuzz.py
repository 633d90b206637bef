"""Random text for the formula, limit, period and role parsers is read, or raises InputError."""

import random
from contextlib import suppress

import pytest

from moportfolio.core.errors import InputError
from moportfolio.formats.tabular.table import Grid
from moportfolio.portfolio.model.instance import Instance
from moportfolio.portfolio.readers.formulas import Vocabulary, parse_formula
from moportfolio.portfolio.readers.options import InputOptions
from moportfolio.portfolio.readers.periods import Calendar, parse_period, parse_periods
from moportfolio.portfolio.readers.spreadsheet.roles import ROLE_KEYWORDS
from moportfolio.portfolio.readers.spreadsheet.workbook import read_sheets
from moportfolio.portfolio.writers.formula_text import format_formula

ROWS = [
    ["id", "cost", "gain", "ward", "size", "staff 2027", "staff 2028"],
    ["a", 10, 4, "north", 2, 1, 2],
    ["b", 20, 9, "north, south", 1, 3, None],
    ["c", 5, 1, None, 0.5, None, 1],
]
FORMULA_TOKENS = [
    *("cost", "gain", "staff", "count", "ward", '"size"', "2", "0", "50%", "1/2", '"', "²"),
    *("+", "-", "*", "/", "(", ")", ",", "once", "for each", "per year", "where ward = north"),
    *("weighted by", "divided by", "discounted at 5%", "drawn from bond", "worst 10% of"),
]
PERIOD_TOKENS = [
    *("2027", "2029", "27", "28", "FY", "Q1", "H2", "Mar", "13", "0", "1900", "99999", "٣"),
    *("-", "/", " ", ".", ",", " to ", "+", "(est.)", "*", "before ", "after ", "Year "),
]


def generate_formula(rng, depth=2):
    if not depth or rng.random() < 0.2:
        return rng.choice(FORMULA_TOKENS[:4])
    left, right = generate_formula(rng, depth - 1), generate_formula(rng, depth - 1)
    cells = rng.choice(["for each ward", "per year", "for each ward per year"])
    return rng.choice(
        [
            f"{left} - 2 * ({right})",
            f"{left} / {right}",
            f"({left}) once {cells}",
            f"{rng.choice(['min', 'max', 'sum'])}({left} {cells})",
            f"{rng.choice(['cap', 'excess', 'shortfall'])}({left} {cells}, 3)",
            f"normalized({left} + {right})",
        ]
    )


def mutate_text(rng, text):
    words = text.split()
    for _ in range(rng.randrange(3)):
        index = rng.randrange(len(words))
        words[index : index + rng.randrange(2)] = [rng.choice(FORMULA_TOKENS)]
    return " ".join(words)


def read_rows(**keywords):
    defaults = {"periods": "2027-2028", "fund": "bond: 30", "minimize": "staff"}
    options = InputOptions.from_keywords(defaults | keywords)
    grid = Grid(None, [[str(x) if x == 0.5 else x for x in row] for row in ROWS])
    return Instance.from_source(*read_sheets([grid], options))


def test_formula_parses_back_from_its_text():
    rng, names, count = random.Random(0), FORMULA_TOKENS[:5], 0
    for _ in range(1_000):
        try:
            metric, parts = parse_formula(generate_formula(rng), Vocabulary(names), "test")
        except InputError:
            continue
        if "weights" in metric:
            continue  # Their values are read with the projects.
        text = format_formula(metric, {}, quotes_all=True)
        copy = parse_formula(text, Vocabulary([*names, *parts]), "test").metric
        assert {"aggregate": "sum"} | copy == {"aggregate": "sum"} | metric, text
        count += 1
    assert count > 300


@pytest.mark.parametrize("keyword", ["maximize", "limit"])
def test_read_accepts_or_rejects_random_formulas(keyword):
    rng, count = random.Random(keyword), 0
    clauses = ["", " per year", " from 2028", " with 90% confidence", "% of all size", " in 2027"]
    for _ in range(120):
        text = generate_formula(rng, rng.randrange(3))
        text += f" <= 12{rng.choice(clauses)}" if keyword == "limit" else ""
        with suppress(InputError):
            count += (
                len(read_rows(**{"maximize": "gain", keyword: mutate_text(rng, text)}).ids) == 3
            )
    assert count > 8


def test_read_accepts_or_rejects_random_roles():
    rng, count = random.Random(0), 0
    roles = [*ROLE_KEYWORDS, "cost 2028", "gain low", "gain timing", "cost total", "", "="]
    for _ in range(120):
        texts = [f"{rng.choice(ROWS[0])}={rng.choice(roles)}" for _ in range(rng.randint(1, 2))]
        with suppress(InputError):
            count += "gain" in read_rows(maximize="gain", role=texts).objectives
    assert count > 8


def test_period_parsers_agree_on_random_text():
    rng, calendar, count = random.Random(0), Calendar([2027, 2028, 2029]), 0
    for _ in range(3_000):
        text = "".join(rng.choices(PERIOD_TOKENS, k=rng.randint(1, 5)))
        calendar.split_heading(text)
        with suppress(InputError):
            labels = parse_periods(text, "test")
            assert len(set(labels)) == len(labels)
        if (period := parse_period(text)) and (index := calendar.find_index(text)) is not None:
            assert period.first_month // 12 == 2027 + index, text
            count += 1
    assert count > 50
