"""The server's access control, size limits and cancellation, through plain HTTP requests."""

import json
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import parse_qs, quote, urlsplit

import pytest
import uvicorn

import moportfolio as mp
from moportfolio.web.routes import MAX_DOCUMENT_BYTES, MAX_JSON_BYTES, MAX_UPLOAD_BYTES
from moportfolio.web.server import run_server
from tests.support.browser import TIMEOUT_MILLISECONDS, start_server

PRIVATE_TEXT = "text that no response may contain"
SOCKET_TIMEOUT_SECONDS = TIMEOUT_MILLISECONDS / 1000


class Client:
    def __init__(self, url):
        parts = urlsplit(url)
        self.host, self.port = parts.hostname, parts.port
        self.token = parse_qs(parts.query)["token"][0]

    @contextmanager
    def open_response(self, method, path, body=None, headers=None):
        """A dict `body` is sent as JSON. A header whose value is None is omitted."""
        headers = {"Authorization": f"Bearer {self.token}"} | (headers or {})
        headers = {name: value for name, value in headers.items() if value is not None}
        body = json.dumps(body) if isinstance(body, dict) else body
        with closing(HTTPConnection(self.host, self.port, SOCKET_TIMEOUT_SECONDS)) as connection:
            connection.request(method, path, body, headers)
            yield connection.getresponse()

    def send_request(self, *arguments, **keywords):
        with self.open_response(*arguments, **keywords) as response:
            return response.status, response.read().decode()

    def get_status(self, *arguments, **keywords):
        return self.send_request(*arguments, **keywords)[0]

    def get_start(self):
        return json.loads(self.send_request("GET", "/api/start")[1])

    def open_solve(self, channel, sequence, time_limit):
        path = f"/api/workspaces/{self.get_start()['initial_workspace']}/solve"
        body = {"channel": channel, "sequence": sequence, "what_if": {}, "time_limit": time_limit}
        return self.open_response("POST", path, body)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("server")


@pytest.fixture(scope="module")
def client(directory):
    # Too large to prove, so a solve ends only at its time limit or by cancellation.
    mp.write(mp.generate(500, seed=1, family="multi-year"), directory / "plan.json")
    (directory / "private.txt").write_text(PRIVATE_TEXT)
    with start_server(directory, directory / "plan.json", "--threads=1") as url:
        yield Client(url)


def test_listener_binds_to_loopback_with_new_token(monkeypatch, tmp_path, capsys):
    addresses = []

    def record_addresses(_, listeners):
        for listener in listeners:
            with listener:
                addresses.append(listener.getsockname()[0])

    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setattr(uvicorn.Server, "run", record_addresses)
    for _ in range(2):
        run_server(None, {}, 0, False, {})
    assert addresses == ["127.0.0.1"] * 2
    tokens = {Client(line.split()[1]).token for line in capsys.readouterr().out.splitlines()}
    assert len(tokens) == 2 and min(map(len, tokens)) >= 32


def test_page_requires_token(client):
    with client.open_response("GET", f"/?token={client.token}") as response:
        assert response.status == 200
        assert response.headers["Content-Security-Policy"] == "frame-ancestors 'none'"
        assert response.headers["Cache-Control"] == "no-store"
    for query in ("", "?token=", f"?token={client.token[:-1]}", "?token=%C3%A9"):
        status, text = client.send_request("GET", f"/{query}")
        assert status == 403 and "access token" in text


@pytest.mark.parametrize("authorization", [None, "", "Bearer ", "Bearer wrong"])
def test_api_requires_token(client, authorization):
    before = client.get_start()
    workspace = f"/api/workspaces/{before['initial_workspace']}"
    for method, path in [
        ("GET", "/api/start"),
        ("POST", "/api/workspaces?name=a.csv"),
        ("POST", f"{workspace}/solve"),
        ("DELETE", workspace),
    ]:
        assert client.get_status(method, path, headers={"Authorization": authorization}) == 403
    assert client.get_start() == before


@pytest.mark.parametrize(
    ("header", "template", "expected_status"),
    [
        ("Host", "127.0.0.1:{port}", 200),
        ("Host", "localhost:{port}", 200),
        ("Host", "other.invalid:{port}", 403),
        ("Host", "localhost.other.invalid:{port}", 403),
        ("Host", "127.0.0.1", 403),
        ("Origin", "http://127.0.0.1:{port}", 200),
        ("Origin", "http://other.invalid:{port}", 403),
        ("Origin", "http://127.0.0.1", 403),
        ("Origin", "null", 403),
    ],
)
def test_host_and_origin_must_name_this_server(client, header, template, expected_status):
    headers = {header: template.format(port=client.port)}
    status, text = client.send_request("GET", "/api/start", headers=headers)
    assert status == expected_status
    assert status == 200 or f"The {header} header" in text


def test_server_serves_no_other_file(client, directory):
    for path in [
        "/plan.json",
        "/static/api.js",
        str(directory / "private.txt"),
        "/../../private.txt",
        "/api/workspaces/..",
        f"/api/workspaces/{quote('../../private.txt', safe='')}",
    ]:
        status, text = client.send_request("GET", path)
        assert status in (400, 404) and PRIVATE_TEXT not in text


def test_upload_stays_in_workspace(client, directory):
    path = f"/api/workspaces?name={quote('../../../../private.txt', safe='')}"
    workspace_id = json.loads(client.send_request("POST", path, b"uploaded")[1])["id"]
    assert (directory / "private.txt").read_text() == PRIVATE_TEXT
    (copy,) = directory.glob(f"**/{workspace_id}/input/*")
    assert (copy.name, copy.read_bytes()) == ("private.txt", b"uploaded")


def test_server_rejects_oversized_body_without_storing(client):
    before, upload_path = client.get_start(), "/api/workspaces?name=large.csv"
    workspace = f"/api/workspaces/{before['initial_workspace']}"
    for method, path, max_bytes in [
        ("POST", upload_path, MAX_UPLOAD_BYTES),
        ("PUT", f"{workspace}/file", MAX_UPLOAD_BYTES),
        ("PUT", f"{workspace}/document", MAX_DOCUMENT_BYTES),
        ("POST", "/api/stop", MAX_JSON_BYTES),
    ]:
        headers = {"Content-Length": str(max_bytes + 1)}
        assert client.get_status(method, path, headers=headers) == 413
    chunks = (bytes(10**6) for _ in range(MAX_UPLOAD_BYTES // 10**6 + 1))
    assert client.get_status("POST", upload_path, chunks) == 413
    assert client.get_start() == before


def test_aborted_upload_stores_and_prints_nothing(tmp_path):
    # `start_server` asserts that the server's standard error is empty.
    with start_server(tmp_path) as url:
        client = Client(url)
        with closing(HTTPConnection(client.host, client.port)) as connection:
            headers = {"Authorization": f"Bearer {client.token}", "Content-Length": "1000"}
            connection.request("POST", "/api/workspaces?name=cut.csv", b"id,cost", headers)
            client.get_start()
        assert client.get_start()["workspaces"] == []


def test_malformed_body_error_names_field(client):
    path = f"/api/workspaces/{client.get_start()['initial_workspace']}/what-ifs"
    status, text = client.send_request("POST", path, {"name": "A", "what_if": {"projects": 3}})
    assert status == 400 and text.startswith("what_if.projects: ")


def wait_for_view(response):
    return next(event for event in map(json.loads, response) if event["type"] == "view")


def read_final_view(response):
    event = json.loads(response.read().splitlines()[-1])
    assert event["is_final"]
    return event["view"]


def test_newer_request_cancels_older_request_on_channel(client):
    # Without cancellation, reading a stream to its end exceeds the socket timeout.
    time_limit = 10 * SOCKET_TIMEOUT_SECONDS
    with client.open_solve("first", 1, time_limit) as older:
        assert not wait_for_view(older)["is_final"]
        with client.open_solve("first", 3, time_limit) as newer:
            assert read_final_view(older)["status"]["name"] == "partial"
            with client.open_solve("first", 2, time_limit) as delayed:
                assert delayed.read() == b""
            assert client.get_status("POST", "/api/stop", {"channel": "second"}) == 204
            assert not wait_for_view(newer)["is_final"]
            assert client.get_status("POST", "/api/stop", {"channel": "first"}) == 204
            assert read_final_view(newer)["front_size"] > 0
