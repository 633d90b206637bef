"""A smoke test of the application in Firefox."""

from tests.support.application import (
    click_slowly,
    find_trade_offs,
    open_screen,
    read_edits,
    type_text,
    wait_for_solve,
)
from tests.support.browser import TIMEOUT_MILLISECONDS, launch_browser, start_server


def test_firefox_edits_cell_and_solves(tmp_path):
    # Firefox cannot emulate media features.
    media = dict.fromkeys(("color_scheme", "reduced_motion", "forced_colors", "contrast"), "null")
    with start_server(tmp_path, "--threads=1") as url, launch_browser("firefox-esr") as firefox:
        page = firefox.new_page(**media)
        page.set_default_timeout(TIMEOUT_MILLISECONDS)
        page.goto(url)
        page.click("#example-basic")
        wait_for_solve(page)
        open_screen(page, "projects")
        type_text(page, '[aria-label="risk, row 2"]', 77)
        find_trade_offs(page)
        assert page.get_attribute("#status", "class") == "complete"
        assert "1 row edited" in page.text_content("#record")
        type_text(page, "#bound-0-0", 9)
        click_slowly(page, "#export")
        page.wait_for_selector("#export-dialog")
        wait_for_solve(page)
        assert len(read_edits(page)) == 1
        firefox.close()
