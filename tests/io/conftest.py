import io
import sys

import pytest

from naively.io import inputs


@pytest.fixture
def save(tmp_path):
    """Write text or bytes to a file whose name says nothing of its format."""

    def write(content, name="data"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def pipe(monkeypatch):
    def feed(content):
        data = content.encode() if isinstance(content, str) else content
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        return "-"

    return feed


@pytest.fixture
def small_chunks(monkeypatch):
    """Make a few kilobytes behave like a file of many blocks, of which only a part is sampled."""
    monkeypatch.setattr(inputs, "CHUNK_BYTES", 2048)
    monkeypatch.setattr("naively.io.reservoir.TYPE_SAMPLE_ROWS", 200)
