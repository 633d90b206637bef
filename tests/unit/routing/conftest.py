"""Fixtures of the routing tests."""

import networkx as nx
import pytest

from tests.support.routing_samples import create_streets


@pytest.fixture
def save_text(tmp_path, monkeypatch):
    """Return a function that writes a file in a working directory with streets.graphml."""
    monkeypatch.chdir(tmp_path)
    nx.write_graphml(create_streets(), "streets.graphml")

    def write_file(text, name="file", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return name

    return write_file
