import base64
from email.message import Message

import pytest
from hypothesis import given
from hypothesis import strategies as st

from naively.mail.evidence import evidence_of
from naively.mail.mime import _Part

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
        ("Content-Type: text/html", "c&#x2062;a&InvisibleTimes;f\U000e0041&#65039;é".encode()),
        ("Content-Type: text/plain", "c\u034fa\u200df&shy;\u3164é".encode()),
        ("Content-Transfer-Encoding: (a (nested\\)) note) base64 (more)", base64.b64encode("café".encode())),
        ("Content-Type: (x) text (y) / html; charset=macintosh (Mac)", b"<p>caf\x8e</p>"),
        (
            'Content-Type : multipart/mixed; boundary="(b)"',
            b"--(b)\nContent-Type\t: text/html\n\ncaf&eacute;",
        ),
        ("Content-Type: text/html", b"<meta charset='x-mac-roman'>caf\x8e"),
        (
            "Content-Type: text/html; charset=us-ascii",
            b'<META http-equiv=a content="text/html; charset=mac">caf\x8e',
        ),
        ("Content-Type: text/html; charset=latin1", b"<meta charset=macintosh>caf\xe9"),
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


@pytest.mark.parametrize(
    ("label", "codec", "word"),
    [
        ("x-sjis", "cp932", "髙橋"),
        ("ks_c_5601-1989", "cp949", "똠방"),
        ("x-gbk", "gb18030", "免㐀"),
        ("windows-874", "cp874", "กข"),
        ("iso-8859-8-i", "iso8859-8", "שלום"),
        ("x-cp1251", "cp1251", "приз"),
        ("iso-8859-9", "cp1254", "œuş"),
        ("iso-2022-kr", "iso2022_kr", "무료"),
        ("utf-7", "utf-7", "café"),
    ],
)
def test_charset_labels(label, codec, word):
    assert body(f"Content-Type: text/plain; charset={label}", word.encode(codec)) == [word]
    subject = f"Subject: =?{label}?b?{base64.b64encode(word.encode(codec)).decode()}?="
    assert evidence_of(subject.encode()).tokens[1] == [word]


def test_raw_bytes_in_a_header_are_in_the_charset_of_the_body():
    raw = "Subject: приз\nContent-Type: text/plain; charset=koi8-r\n\n".encode("koi8-r")
    assert evidence_of(raw).tokens[1] == ["приз"]


def test_a_persian_word_keeps_its_non_joiner():
    assert body("To: x", "می\u200cروم".encode()) == ["می\u200cروم"]


def test_the_first_rules_are_kept_for_the_filters_that_have_them():
    raw = "To: x\nSubject : hi\n\nwin\u2062ner می\u200cروم".encode()
    assert evidence_of(raw, 1).tokens == (
        ["part:text/plain", "to:", "to:x"],
        [],
        ["hi", "ner", "subject", "win", "میروم"],
    )


@given(
    st.lists(
        st.sampled_from([";", '"', "\\", " ", "a", "=", "; name=", "; Name*=", "utf-8''%41"]), max_size=12
    )
)
def test_parameters_are_those_of_the_standard_library(pieces):
    ours, theirs = _Part(), Message()
    ours["Content-Type"] = theirs["Content-Type"] = "text/plain" + "".join(pieces)
    assert ours.get_param("name") == theirs.get_param("name")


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
        MESSAGE.replace(b"Subject:", b"Subject :").replace(b"From:", b"From :"),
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
