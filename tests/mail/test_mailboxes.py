import bz2
import gzip
import lzma
import zipfile
from pathlib import Path

import pytest

from naively import NaivelyWarning
from naively.mail.mailboxes import _split_mbox, messages_in

ENVELOPE = b"From a@example.org Mon Jan  5 10:00:00 2026\n"
MESSAGE = b"From: team@example.org\nSubject: budget\n\nSee you.\n"


def read(path):
    return list(messages_in(str(path), pytest.fail))


def test_a_folder_gives_its_messages_and_no_index(tmp_path):
    names = [
        "box/cur/1",
        "box/new/2",
        "box/tmp/3",
        "box/index",
        "box/.Junk/cur/4",
        "deep/er/5",
        ".a",
        "b.msf",
    ]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes((ENVELOPE + MESSAGE + b"\n") * 2 if "box" in name else MESSAGE)
    assert [Path(mail.source).name for mail in read(tmp_path)] == ["1", "2", "5"]


def test_from_in_a_body_starts_no_message(tmp_path):
    first = (
        ENVELOPE
        + MESSAGE
        + b"\nFrom now on\nNote: x\n\nFrom noon to 12:30\nwe eat\nFrom 9 to 9:30\nPlace: y\n\n"
    )
    (tmp_path / "mbox").write_bytes(first + ENVELOPE + MESSAGE)
    assert [mail.raw for mail in read(tmp_path / "mbox")] == [first, ENVELOPE + MESSAGE]


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
@pytest.mark.parametrize("gap", [b"", b"\n"])
@pytest.mark.parametrize(
    "envelope",
    [ENVELOPE, b"From \n", b"From - Mon Jan 05 10:00:00 2026\n", b"From - Mon, 5 Jan 2026 10:00:00 GMT\n"],
)
def test_envelope_lines_as_mail_programs_write_them(tmp_path, envelope, gap, ending):
    message = (envelope + MESSAGE + gap).replace(b"\n", ending)
    (tmp_path / "Inbox").write_bytes(message * 3)
    assert [mail.raw for mail in read(tmp_path / "Inbox")] == [message] * 3


@pytest.mark.parametrize("size", [1, 7, 2048, 3001])
def test_an_mbox_splits_alike_in_chunks_of_any_size(size):
    messages = [ENVELOPE + MESSAGE + b"x" * length + b"\n\n" for length in (0, 5000, 1, 1950)]
    whole = b"".join(messages)
    chunks = (whole[start : start + size] for start in range(0, len(whole), size))
    assert [raw for raw, _ in _split_mbox(chunks)] == messages


def test_what_thunderbird_deleted_is_passed_over(tmp_path):
    marked = (b"From \nX-Mozilla-Status: %s\n" % status + MESSAGE for status in (b"0001", b"0009", b"0000"))
    (tmp_path / "Inbox").write_bytes(b"".join(marked))
    assert [Path(mail.source).name for mail in read(tmp_path)] == ["Inbox:1", "Inbox:3"]


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_compressed_mboxes_and_maildirs(tmp_path, module):
    for part in ("cur", "new"):
        (tmp_path / "box" / part).mkdir(parents=True)
    (tmp_path / "box/cur/1:2,S").write_bytes(module.compress(MESSAGE))
    (tmp_path / "old").write_bytes(module.compress((ENVELOPE + MESSAGE) * 2))
    assert [mail.raw for mail in read(tmp_path)] == [ENVELOPE + MESSAGE] * 2 + [MESSAGE]


def test_a_compressed_file_that_is_cut_short_is_an_error(tmp_path):
    (tmp_path / "old.gz").write_bytes(gzip.compress(ENVELOPE + MESSAGE)[:-12])
    errors = []
    assert not list(messages_in(str(tmp_path), errors.append))
    assert "cut short" in str(errors[0])


def test_an_archive_in_a_folder_is_passed_over(tmp_path):
    with zipfile.ZipFile(tmp_path / "photos.zip", "w") as archive:
        archive.writestr("a", "1")
        archive.writestr("b", "2")
    with pytest.warns(NaivelyWarning, match="photos.zip is not mail"):
        assert not read(tmp_path)
