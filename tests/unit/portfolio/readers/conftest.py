"""Fixtures that write a file and read it as an instance."""

import pytest

import moportfolio as mp


@pytest.fixture
def read_content(tmp_path):
    def write_and_read(content, name="plan.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return mp.read(path, **options)

    return write_and_read
