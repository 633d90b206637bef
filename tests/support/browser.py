"""Drives pages in the system's Chromium or Firefox, and reads what they show."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from decimal import Decimal

import pytest
from playwright.sync_api import sync_playwright

# Generous, since a first solve may have to compile.
TIMEOUT_MILLISECONDS = int(os.environ.get("BROWSER_TIMEOUT_MILLISECONDS", "90000"))


@contextmanager
def launch_browser():
    # The headless shell has no browser interface to draw, so its pages open much faster.
    executable = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    if not (executable or os.environ.get("CI")):
        pytest.skip("chromium is not on the path")
    assert executable, "CI must install chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=["--disable-gpu"])


@contextmanager
def open_page(browser, allowed_url_prefix, **context_options):
    """Yield a page that must raise no script error and request nothing else."""
    context, faults = browser.new_context(**context_options), []
    context.set_default_timeout(TIMEOUT_MILLISECONDS)
    context.on("weberror", lambda error: faults.append(error.error))
    # A refused request is logged too, and tests check its message on the page.
    context.on("console", lambda log: "status of 4" in log.text or faults.append(log.text))
    allowed = (allowed_url_prefix, "blob:", "data:")
    context.on(
        "request", lambda request: request.url.startswith(allowed) or faults.append(request.url)
    )
    try:
        yield context.new_page()
    finally:
        context.close()
    assert faults == []


@contextmanager
def start_server(data_directory, *arguments):
    """Run `moportfolio serve` with its saved state in `data_directory`, and yield its URL."""
    command = [sys.executable, "-m", "moportfolio", "serve", "--no-browser", *map(str, arguments)]
    environment = os.environ | {"XDG_DATA_HOME": str(data_directory)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=environment, text=True, **pipes) as process:
        try:
            yield re.search(r"http://\S+", process.stdout.readline())[0]
        finally:
            process.send_signal(signal.SIGINT)
            _, errors = process.communicate(timeout=60)
    assert errors == ""


def read_rows(page, selector):
    script = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    return page.eval_on_selector_all(f"{selector} tr:has(td)", script)


def read_project_ids(page, selector):
    script = "links => links.map(link => link.dataset.project)"
    return page.eval_on_selector_all(f"{selector} [data-project]", script)


def parse_amount(text):
    return Decimal(re.sub(r"[,$€£]", "", text.split()[0]))


def read_totals(page, selector="#selected-totals"):
    script = "items => items.map(item => [...item.children].map(part => part.textContent))"
    pairs = page.eval_on_selector_all(f"{selector} > div", script)
    return {name: parse_amount(text) for name, text in pairs}


_READ_FRONT = """() => {
  const listAll = (selector, read) => [...document.querySelectorAll(selector)].map(read);
  const portfolios = new Map();
  for (;;) {
    const title = document.getElementById("selected-title").textContent;
    if (portfolios.has(title)) return [...portfolios.values()];
    portfolios.set(title, [
      listAll("#selected-totals > div", item => [...item.children].map(part => part.textContent)),
      listAll("#selected-projects [data-project]", link => link.dataset.project),
    ]);
    document.activeElement.dispatchEvent(new KeyboardEvent("keydown", {key: "ArrowRight"}));
  }
}"""


def read_front(page):
    """Step through the chart by keyboard, and return each portfolio's totals and project ids."""
    page.press("#front", "Home")
    return [
        ({name: parse_amount(text) for name, text in pairs}, ids)
        for pairs, ids in page.evaluate(_READ_FRONT)
    ]


_WAIT_FOR_ELEMENT = """([selector, timeout]) => new Promise((resolve, reject) => {
  setTimeout(() => reject(new Error(`No element matches ${selector}.`)), timeout);
  const checkMatch = () => document.querySelector(selector) && resolve(observer.disconnect());
  const observer = new MutationObserver(checkMatch);
  observer.observe(document, {attributes: true, childList: true, subtree: true});
  checkMatch();
})"""


def wait_for_element(page, selector):
    """Return as soon as `selector` matches; `wait_for_selector` polls up to 0.5 s late."""
    page.evaluate(_WAIT_FOR_ELEMENT, [selector, TIMEOUT_MILLISECONDS])
