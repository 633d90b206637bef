"""Operates the web application at a person's speed, and checks its fronts by enumeration."""

from contextlib import contextmanager

from tests.support.browser import open_page, read_front, wait_for_element
from tests.support.plan_oracle import PlanOracle

KEY_MILLISECONDS, PRESS_MILLISECONDS, PAUSE_MILLISECONDS = 30, 100, 400
MARKUP_NAME = "<img src=x onerror=alert(1)></script><b>Hall</b>"
COLUMNS = ("id", "name", "cost", "benefit", "risk", "jobs")
ROWS = [
    ("bridge", "New bridge", 60, 41, 9, 4),
    ("school", "School", 35, 52, 5, 9),
    ("park", "Park", 12, 18, 2, 1),
    ("hall", MARKUP_NAME, 25, 30, 4, 7),
    ("clinic", "Clinic", 28, 44, 7, 3),
]
DOCUMENT = {
    "name": "Town plan",
    "projects": [dict(zip(COLUMNS, row, strict=True)) for row in ROWS],
    "objectives": {"benefit": "max", "risk": "min"},
    "budget": 100,
}


@contextmanager
def open_application(browser, url, **context_options):
    with open_page(browser, url.partition("?")[0], **context_options) as page:
        page.goto(url)
        wait_until_idle(page)
        yield page


def wait_until_idle(page):
    wait_for_element(page, "body[aria-busy=false]")


def wait_for_solve(page):
    wait_for_element(page, "body[data-screen=session][data-solve=idle][aria-busy=false]")
    assert page.text_content("#error") == ""


def click_slowly(page, selector):
    """Press and release at one point, as a hand does, even if the element moves in between."""
    page.hover(selector)
    page.mouse.down()
    page.wait_for_timeout(PRESS_MILLISECONDS)
    page.mouse.up()


def type_text(page, selector, text):
    """Type over a field's content, and leave it uncommitted."""
    page.focus(selector)
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.type(str(text), delay=KEY_MILLISECONDS)


def enter_text(page, selector, text):
    page.fill(selector, str(text))
    page.press(selector, "Enter")
    wait_until_idle(page)


def select_label(page, selector, label):
    page.select_option(selector, label=label)
    wait_until_idle(page)


def open_screen(page, name):
    page.click(f"#open-{name}")
    wait_for_element(page, f"#open-{name}[aria-current]")
    wait_until_idle(page)


def find_trade_offs(page):
    click_slowly(page, "#confirm-options")
    wait_for_solve(page)


def choose_file(page, selector, name, text):
    page.set_input_files(selector, {"name": name, "mimeType": "", "buffer": text.encode()})


def upload_file(page, name, text):
    """Upload a file under a name that the server has not seen, and wait for its setup."""
    page.click(".brand")
    choose_file(page, "#file", name, text)
    wait_for_element(page, "#outcome")
    wait_until_idle(page)


def format_csv(rows, columns=COLUMNS):
    return "\n".join(",".join(map(str, row)) for row in [columns, *rows])


def force_project(page, project_id, decision):
    page.fill("#force-search", project_id)
    wait_until_idle(page)
    page.click(f"#force-0-{decision}")
    wait_for_solve(page)


def save_what_if(page, name):
    enter_text(page, "#what-if-name", name)
    page.locator("#saved").get_by_text(name, exact=True).wait_for()


def read_edits(page, selector="#edits"):
    return page.locator(f"{selector} .item-name").all_text_contents()


def compute_front(document=DOCUMENT, **changes):
    return sorted(PlanOracle(document | changes).compute_front())


def assert_front_matches(page, document=DOCUMENT, **changes):
    """Assert that the page shows the proven front of `document` with `changes` applied."""
    oracle, points = PlanOracle(document | changes), []
    assert page.get_attribute("#status", "class") == "complete"
    for totals, ids in read_front(page):
        senses = oracle.data["objectives"].items()
        points.append(tuple(totals[name] * (1 if sense == "max" else -1) for name, sense in senses))
        if "periods" not in oracle.data:
            plan = dict.fromkeys(ids, (None, None))
            assert oracle.is_feasible(plan) and oracle.compute_gains(plan) == points[-1]
    assert sorted(points) == sorted(oracle.compute_front())


def assert_solve_matches(page, document=DOCUMENT, **changes):
    wait_for_solve(page)
    assert_front_matches(page, document, **changes)


def get_cell(heading, row_number):
    return f'#grid [aria-label="{heading}, row {row_number}"]'


def type_cells(page, *values):
    for value in values:
        page.keyboard.type(str(value), delay=60)
        page.keyboard.press("Tab")


def fill_builder(page, opener, **fields):
    page.click(opener)
    for key, value in fields.items():
        selector = f"#field-{key}"
        if value is True:
            page.press(selector, "Space")
        elif page.locator(selector).evaluate("field => field.tagName") == "SELECT":
            page.select_option(selector, label=value)
        else:
            page.fill(selector, str(value))
            page.keyboard.press("Tab")
    click_slowly(page, "#confirm-builder")
    wait_until_idle(page)


def download_export(page, export_format, directory):
    page.click("#export")
    with page.expect_download() as download:
        page.click(f'[data-format="{export_format}"]')
    assert download.value.suggested_filename.endswith(f"-{export_format}")
    download.value.save_as(directory / export_format)
    return directory / export_format
