"""A smoke test of the application in Firefox.

Playwright needs protocol commands that released versions of Firefox lack, so this uses Marionette.
"""

import itertools
import json
import os
import shutil
import socket
import subprocess
import time

import pytest

from tests.support.browser import TIMEOUT_MILLISECONDS, start_server

BACKSPACE, ENTER = "\ue003", "\ue007"


class MarionetteClient:
    def __init__(self, stream):
        self._stream = stream
        self._read_message()
        self.send_command("NewSession")
        self.send_command("SetTimeouts", implicit=TIMEOUT_MILLISECONDS)

    def _read_message(self):
        length = b"".join(itertools.takewhile(b":".__ne__, iter(lambda: self._stream.read(1), b"")))
        return json.loads(self._stream.read(int(length)))

    def send_command(self, name, **parameters):
        message = json.dumps([0, 0, f"WebDriver:{name}", parameters]).encode()
        self._stream.write(b"%d:%b" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._read_message()
        assert error is None, error
        return result

    def wait_for_element(self, selector):
        element = self.send_command("FindElement", using="css selector", value=selector)["value"]
        return next(iter(element.values()))

    def click_element(self, selector):
        self.send_command("ElementClick", id=self.wait_for_element(selector))


@pytest.fixture
def firefox(tmp_path_factory):
    executable, profile = shutil.which("firefox-esr"), tmp_path_factory.mktemp("profile")
    if not (executable or os.environ.get("CI")):
        pytest.skip("firefox-esr is not on the path")
    (profile / "user.js").write_text('user_pref("marionette.port", 0);')
    port_file = profile / "MarionetteActivePort"
    command = [executable, "--headless", "--marionette", "--profile", profile]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            deadline = time.monotonic() + TIMEOUT_MILLISECONDS / 1000
            while not (port_file.exists() and port_file.read_text()):
                assert time.monotonic() < deadline, "Firefox did not start"
                time.sleep(0.1)
            address = "127.0.0.1", int(port_file.read_text())
            with socket.create_connection(address) as connection:
                yield MarionetteClient(connection.makefile("rwb"))
        finally:
            process.terminate()


def test_firefox_solves_example_and_applies_typed_limit(firefox, tmp_path):
    with start_server(tmp_path, "--threads=1") as url:
        firefox.send_command("Navigate", url=url)
        firefox.click_element("#example-basic")
        firefox.wait_for_element("#status.complete")
        firefox.wait_for_element("#front svg")
        firefox.wait_for_element("body[data-solve=idle][aria-busy=false]")
        # A cap of 0 projects leaves no room for the required one.
        field = firefox.wait_for_element("#bound-0-0")
        firefox.send_command("ElementSendKeys", id=field, text=f"{BACKSPACE * 2}0{ENTER}")
        firefox.wait_for_element("#status.infeasible")
        firefox.send_command("Navigate", url="about:blank")
