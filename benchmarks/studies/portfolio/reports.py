"""Whole commands from a workbook to reports, and the size and opening time of a large page."""

import json
import logging
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

lazy from playwright.sync_api import sync_playwright

from moportfolio.benchmarks.harness.command import MOPORTFOLIO_COMMAND, measure_command
from moportfolio.benchmarks.harness.study import Row, Settings, Study
from moportfolio.core import extras
from moportfolio.core.options import DEFAULT_TIME_LIMIT

REPEAT_COUNT = 3


def run_study(settings: Settings) -> Iterator[Row]:
    medium, large, time_limit = (20, 60, 1) if settings.quick else (200, 2000, DEFAULT_TIME_LIMIT)
    seeds = settings.get_seeds(REPEAT_COUNT)
    options = [f"--time-limit={time_limit}"]
    if settings.policy:
        options.append(f"--policy={settings.policy}")

    def build_row(job: str, project_count: int, times: list[float]) -> Row:
        return {
            "job": job,
            "projects": project_count,
            "seeds": seeds,
            "threads": "every core",
            "seconds": median(times),
            "slowest_seconds": max(times),
        }

    with TemporaryDirectory() as name:
        directory = Path(name)
        page = directory / "report.html"
        report_options = [*options, f"--out={page}", f"--out={page.with_suffix('.xlsx')}"]
        workbooks = [_write_workbook(directory, medium, seed) for seed in seeds]
        _time_command("solve", workbooks[0], *report_options)  # the first run may have to compile
        _time_command("explain", workbooks[0], _read_first_id(workbooks[0]), *options)
        yield build_row(
            "both reports",
            medium,
            [_time_command("solve", workbook, *report_options) for workbook in workbooks],
        )
        times = [
            _time_command("explain", workbook, _read_first_id(workbook), *options)
            for workbook in workbooks
        ]
        yield build_row("explain", medium, times)
        workbooks = [_write_workbook(directory, large, seed) for seed in seeds]
        times = [_time_command("solve", workbook, *report_options) for workbook in workbooks]
        yield build_row("both reports", large, times)
        yield _measure_page(page)


def _time_command(*arguments: object) -> float:
    return measure_command(*MOPORTFOLIO_COMMAND, *arguments).seconds


def _write_workbook(directory: Path, project_count: int, seed: int) -> Path:
    workbook = directory / f"{project_count}-{seed}.xlsx"
    instance = workbook.with_suffix(".json")
    _time_command("generate", f"--projects={project_count}", f"--seed={seed}", "--out", instance)
    _time_command("convert", instance, "--out", workbook)
    return workbook


def _read_first_id(workbook: Path) -> str:
    return str(json.loads(workbook.with_suffix(".json").read_bytes())["projects"][0]["id"])


def _measure_page(page: Path) -> Row:
    _, _, after = page.read_text("utf-8").partition('<script id="view" type="application/json">')
    portfolios = json.JSONDecoder().raw_decode(after)[0]["row_count"]
    return {
        "job": "open the page",
        "portfolios": portfolios,
        "megabytes": page.stat().st_size / 1e6,
        "seconds": _time_page_load(page),
    }


def _time_page_load(page: Path) -> float | None:
    """Return the seconds until every chart is drawn, in a new tab of a running browser."""
    chromium = shutil.which("chromium")
    if not chromium:
        logging.getLogger("moportfolio").warning("The page is not opened: install chromium.")
    extras.warn_if_missing("playwright", "Opening the page")
    if not chromium or extras.describe_missing_module("playwright"):
        return None

    times = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        for _ in range(REPEAT_COUNT):
            tab = browser.new_page()
            start_time = time.perf_counter()
            tab.goto(page.as_uri())
            tab.wait_for_selector("body[data-ready]")
            times.append(time.perf_counter() - start_time)
            tab.close()
    return median(times)


STUDY = Study(run_study)
