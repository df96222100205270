"""From a message's bytes to its headers and its text. No message is too broken to give something."""

import codecs
import html
import re
from contextlib import suppress
from dataclasses import dataclass, field
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from email.parser import BytesParser
from email.policy import Compat32

READ_BYTES = 4 << 20
"""Enough of a message to hold `BODY_BYTES` of its body, whatever its headers and line ends."""
BODY_BYTES = 1 << 20
HEADER_CHARACTERS = 4_000
TEXT_CHARACTERS = 200_000
MOST_CONTAINERS = 50

_CONTAINER = re.compile(rb"(?im)^content-type:\s*(?:multipart|message)\s*/")
_QUOTED_FROM = re.compile(rb"(?m)^>+From ")
# Some releases of html.parser take quadratic time on tags that never end. These patterns are linear.
_UNSEEN = re.compile(r"(?is)<!--.*?(?:-->|\Z)|<(script|style)\b.*?(?:</\1|\Z)[^<>]*>?")
_INLINE_TAG = re.compile(r"(?i)</?(?:a|b|i|u|em|strong|font|span|small|big|wbr)\b[^<>]*>")
_TAG = re.compile(r"<[a-zA-Z/!?][^<>]*>")
_LINK = re.compile(r"(?i)\b(?:https?|ftp)://(?:[^\s/\\?#<>\"'@]{0,200}@)?([\w.%-]{1,253})[^\s<>\"']*")
_WIDER_CHARSETS = {"iso8859-1": "cp1252", "ascii": "cp1252", "gb2312": "gb18030", "euc_kr": "cp949"}
_NOT_CHARSETS = ("idna", "punycode", "unicode-escape", "raw-unicode-escape")


@dataclass
class Decoded:
    headers: list[tuple[str, str]]
    """Names are in lower case."""
    text: str = ""
    hosts: list[str] = field(default_factory=list)
    parts: list[str] = field(default_factory=list)
    """The types, charsets, transfer encodings and file endings of the MIME parts."""

    def header(self, name: str) -> str:
        return next((value for key, value in self.headers if key == name), "")


class _RawHeaders(Compat32):
    """Headers as they were sent, but short enough for the package's quadratic parsers."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        return value[:HEADER_CHARACTERS]


def decode(raw: bytes) -> Decoded:
    message = _original(_parse(raw))
    decoded = Decoded([(name.lower(), _header_text(value)) for name, value in message.items()])
    texts = []
    for part in message.walk():
        decoded.parts += _describe(part)
        if not part.is_multipart() and part.get_content_maintype() in ("text", "multipart", "message"):
            text = _text(_content(part), _parameter(part, "charset"))[:TEXT_CHARACTERS]
            marked_up = part.get_content_subtype() == "html"
            decoded.hosts += _LINK.findall(_unescaped(text) if marked_up else text)
            texts.append(_LINK.sub(" ", _visible(text) if marked_up else text))
    decoded.text = "\n".join(texts)[:TEXT_CHARACTERS]
    return decoded


def _parse(raw: bytes) -> Message:
    """Line ends and an mbox's quoting are undone, so that a message reads the same wherever it is kept."""
    raw = raw[:READ_BYTES].removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
    head, gap, body = _QUOTED_FROM.sub(b"From ", raw).partition(b"\n\n")
    raw = head[:BODY_BYTES] + gap + body[:BODY_BYTES].rstrip()
    parser = BytesParser(policy=_RawHeaders())
    # The parser recurses into each container, and tries every open boundary on every line.
    if len(_CONTAINER.findall(raw)) <= MOST_CONTAINERS:
        with suppress(RecursionError, ValueError, TypeError, LookupError):
            return parser.parsebytes(raw)
    return parser.parsebytes(raw, headersonly=True)


def _original(message: Message) -> Message:
    """SpamAssassin may wrap a message in a report, all of which is its verdict."""
    parts = message.get_payload() if message.is_multipart() and "x-spam-flag" in message else []
    for part in parts:
        if (
            isinstance(part, Message)
            and part.is_multipart()
            and _parameter(part, "x-spam-type") == "original"
        ):
            inner = part.get_payload()
            if isinstance(inner, list) and inner and isinstance(inner[0], Message):
                return inner[0]
    return message


def _parameter(part: Message, name: str) -> str:
    with suppress(ValueError, TypeError):
        value = part.get_param(name, "")
        return (value if isinstance(value, str) else value[2]).lower()
    return ""


def _describe(part: Message) -> list[str]:
    ending = ""
    with suppress(ValueError, TypeError):
        ending = "".join(_header_text(part.get_filename("")).rpartition(".")[1:])
    encoding = part.get("content-transfer-encoding", "").strip()
    return [fact for fact in (part.get_content_type(), _parameter(part, "charset"), encoding, ending) if fact]


def _content(part: Message) -> bytes:
    # The package knows "base64" but not "base64 ", which mail readers accept.
    if encoding := part.get("content-transfer-encoding"):
        part.replace_header("content-transfer-encoding", encoding.strip())
    content = part.get_payload(decode=True)
    return content if isinstance(content, bytes) else b""


def _header_text(value: str) -> str:
    """Encoded words and raw bytes may be mixed in one header."""
    value = " ".join(_text(value.encode("utf-8", "surrogateescape"), None).split())
    return re.sub(r"(=\?[^?\s]+\?[bqBQ]\?[ ->@-~]*\?=)(?: (?==\?))?", _encoded_word, value)


def _encoded_word(word: re.Match[str]) -> str:
    with suppress(HeaderParseError, ValueError):
        pieces = decode_header(word[1])
        return "".join(part if isinstance(part, str) else _text(part, charset) for part, charset in pieces)
    return word[0]


def _text(content: bytes, charset: str | None) -> str:
    """Bytes beyond ASCII that are valid UTF-8 are UTF-8, whatever the sender declared."""
    if not content.isascii():
        with suppress(UnicodeError):
            return content.decode()
    with suppress(LookupError, ValueError):
        name = codecs.lookup((charset or "ascii").partition("*")[0]).name
        if name not in _NOT_CHARSETS and (b"\0" in content or not name.startswith(("utf-16", "utf-32"))):
            return content.decode(_WIDER_CHARSETS.get(name, name), "replace")
    return content.decode("cp1252", "replace")


def _visible(markup: str) -> str:
    """Comments and inline tags leave no gap, since spam puts them inside words."""
    return _unescaped(_TAG.sub(" ", _INLINE_TAG.sub("", _UNSEEN.sub("", markup))))


def _unescaped(markup: str) -> str:
    # Python refuses to read a number of thousands of digits.
    return html.unescape(re.sub(r"&#0*([0-9]{1,8})[0-9]*", r"&#\1", markup))
