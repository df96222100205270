import base64

import pytest
from hypothesis import given
from hypothesis import strategies as st

from naively.mail.evidence import evidence_of

MESSAGE = (
    b"From: a@example.org\nSubject: Lunch today\nMessage-ID: <1@example.org>\n\nSee you.\nFrom here on.\n"
)


def body(headers, content):
    return evidence_of(headers.encode() + b"\n\n" + content).tokens[2]


def test_headers_subject_and_body_are_apart():
    headers, subject, words = evidence_of(MESSAGE).tokens
    assert "from:example.org" in headers
    assert subject == ["lunch", "today"]
    assert words == ["from", "here", "on", "see", "you"]


@pytest.mark.parametrize(
    ("headers", "content"),
    [
        ("Content-Transfer-Encoding: BASE64 ", base64.b64encode("café".encode())),
        (
            "Content-Type: text/plain; charset=latin1\nContent-Transfer-Encoding: quoted-printable",
            b"ca=\nf=E9",
        ),
        ("Content-Type: text/plain; charset=us-ascii", "café".encode()),
        ("Content-Type: text/plain; charset=iso-8859-1", "café".encode()),
        ("Content-Type: text/plain; charset=no-such", b"caf\xe9"),
        ("Content-Type: text/plain; charset=zlib", b"caf\xe9"),
        (
            "Content-Type: text/plain; charset=utf-16\nContent-Transfer-Encoding: base64",
            base64.b64encode("café".encode("utf-16")),
        ),
        ("Content-Type: multipart/mixed; boundary=absent", "café".encode()),
        ("Content-Type: text/html", b"<style>p {x: y}</style><p>c<!-- no -->a<b>f</b>&eacute;</p><script>no"),
        ("Subject: x", "ca\u200bfe\u0301".encode()),
    ],
)
def test_a_body_is_decoded(headers, content):
    assert body(headers, content) == ["café"]


@pytest.mark.parametrize(
    "subject", [b"=?utf-8?b?Y2Fmw6k=?=", b"=?latin1?q?ca?=\n =?no-such?Q?f=E9?=", "café".encode(), b"caf\xe9"]
)
def test_a_subject_is_decoded(subject):
    assert evidence_of(b"Subject: " + subject + b"\n\n").tokens[1] == ["café"]


def test_scripts_without_spaces_and_with_marks():
    assert body("Content-Type: text/plain; charset=gb2312", "免费送".encode("gb2312")) == ["免费", "费送"]
    assert body("To: x", "हिंदी".encode()) == ["हिंदी"]


def test_a_link_gives_its_host():
    content = b'<a href="http://bank.example@www.Pills.example/buy?id=1">here</a>'
    assert body("Content-Type: text/html", content) == [
        "here",
        "link:pills.example",
        "link:www.pills.example",
    ]


def test_an_attachment_gives_only_its_kind():
    content = b"--b\n\nhello\n--b\nContent-Type: application/zip; name=a.ZIP\n\nsecret\n--b--\n"
    headers, _, words = evidence_of(b"Content-Type: multipart/mixed; boundary=b\n\n" + content).tokens
    assert words == ["hello"]
    assert {"part:application/zip", "part:.zip"} <= set(headers)


@pytest.mark.parametrize(
    "copy",
    [
        b"X-Naively: spam\nX-Spam-Status: Yes,\n score=9\nX-Bogosity: Spam\nX-Any-Filter: junk\nStatus: RO\n"
        + MESSAGE,
        MESSAGE.replace(b"\n", b"\r\n"),
        b"From a@example.org Mon Jan  5 10:00:00 2026\n"
        + MESSAGE.replace(b"From here", b">From here")
        + b"\n",
        MESSAGE.replace(b"Lunch", b"***SPAM*** [Spam 9.1] {Spam?} Lunch"),
        b"X-Spam-Flag: YES\nContent-Type: multipart/mixed; boundary=b\n\n--b\n\nThis is spam\n--b\n"
        b"Content-Type: message/rfc822; x-spam-type=original\n\n" + MESSAGE + b"\n--b--\n",
    ],
)
def test_verdicts_and_storage_leave_a_message_the_same(copy):
    assert evidence_of(copy) == evidence_of(MESSAGE)


def test_messages_with_the_same_tokens_may_differ():
    assert evidence_of(MESSAGE.replace(b"See you", b"You see")).digest != evidence_of(MESSAGE).digest


PIECES = [
    *(
        b"\n",
        b"\n\n",
        b"\r",
        b"\0",
        b"\xff",
        b" ",
        b";",
        b'"',
        b"'",
        b"=",
        b"--b\n",
        b"--b--\n",
        b"+2AA-",
        b"<",
        b"%",
    ),
    *(
        b"\nSubject: ",
        b"=?utf-7?q?",
        b"=?\xe9?b?",
        b"=?utf-8?b?A",
        b"?=",
        b"&#" + b"9" * 5000,
        b"begin 644 a\n",
    ),
    *(
        b"\nContent-Type: multipart/mixed; boundary=b",
        b"\nContent-Type: text/html",
        b"\nContent-Type: message/rfc822",
    ),
    *(
        b"\nContent-Type: message/delivery-status",
        b"; charset=",
        b"; charset*=",
        b"; name*0*=",
        b"; name*=",
        b"utf-7",
    ),
    *(
        b"; boundary*=",
        b"idna''",
        b"\nContent-Transfer-Encoding: ",
        b"base64",
        b"uuencode",
        b"quoted-printable",
    ),
]


@given(st.lists(st.sampled_from(PIECES), max_size=25))
def test_any_bytes_give_printable_tokens(pieces):
    for tokens in evidence_of(b"To: x" + b"".join(pieces)).tokens:
        assert all(token and token.isprintable() for token in tokens)
