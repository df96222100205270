"""A file is replaced whole, and keeps its owner and mode."""

import errno
import os

import pytest

from naively import files


@pytest.fixture
def path(tmp_path):
    (tmp_path / "m.nb").write_bytes(b"old")
    return tmp_path / "m.nb"


def save(path):
    with files.replacing(path) as file:
        file.write(b"new")


def hold_open(monkeypatch, tries):
    """Refuse so many times, as Windows does while a reader has the target open."""
    replace, refusals = os.replace, iter(range(tries))

    def refusing(source, target):
        if next(refusals, None) is not None:
            raise PermissionError(errno.EACCES, "Access is denied", source)
        replace(source, target)

    monkeypatch.setattr(os, "replace", refusing)
    monkeypatch.setattr(files.time, "sleep", lambda _: None)


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid() != 0, reason="only root can give a file away")
def test_saving_as_root_keeps_the_owner(path):
    os.chown(path, 1234, 5678)
    save(path)
    assert (path.stat().st_uid, path.stat().st_gid, path.read_bytes()) == (1234, 5678, b"new")


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes")
def test_saving_keeps_the_mode(path):
    path.chmod(0o640)
    save(path)
    assert path.stat().st_mode & 0o777 == 0o640


def test_saving_waits_for_a_reader(path, monkeypatch):
    hold_open(monkeypatch, 3)
    save(path)
    assert path.read_bytes() == b"new"


def test_a_reader_that_stays_is_named_and_the_old_file_is_kept(path, monkeypatch):
    hold_open(monkeypatch, 1000)
    with pytest.raises(PermissionError, match=r"has the file open.*m\.nb'$"):
        save(path)
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], b"old")
