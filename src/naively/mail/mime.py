"""From a message's bytes to its headers and its text. No message is too broken to give something.

A filter reads mail by the rules that it was made with. Where they differ, `rules` says which apply.
"""

import codecs
import html
import re
from contextlib import suppress
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from email.parser import BytesParser
from email.utils import decode_params
from email.utils import unquote as unquoted
from typing import TYPE_CHECKING, Any, NamedTuple

from naively.kernels.invisible import visible

if TYPE_CHECKING:
    from email.policy import Compat32
else:
    # Importing it from `email.policy` would load the newer policies too, which is slow.
    Compat32 = type(Message().policy)

RULES_VERSION = 2
"""Version 2 added WHATWG charset labels, `<meta charset>`, comments in headers, a space before a
header's colon, and Unicode's whole list of invisible characters."""
READ_BYTES = 4 << 20
"""Enough of a message to hold `BODY_BYTES` of its body, whatever its headers and line ends."""
BODY_BYTES = 1 << 20
HEADER_CHARACTERS = 4_000
TEXT_CHARACTERS = 200_000
MOST_CONTAINERS = 50
MOST_PARTS = 5_000
MOST_BOUNDARY_TESTS = 3_000_000
"""The parser tries every open boundary on every line."""

_CONTAINER = re.compile(rb"(?im)^content-type:\s*(?:multipart|message)\s*/")
_QUOTED_FROM = re.compile(rb"(?m)^>+From ")
_SPACED_NAME = re.compile(rb"(?m)^([A-Za-z][\w-]*+)[ \t]++:")
_MIME_HEADERS = ("content-type", "content-transfer-encoding", "content-disposition")
_PARAMETER = re.compile(r'(?:^|;)((?:\\"|"(?:\\"|[^"])*+"?|[^;"])*+)')
_COMMENT_PIECE = re.compile(r'(?s)\\.|[()"]|[^\\()"]+')
_META_CHARSET = re.compile(rb"""(?i)<meta\b[^<>]{0,200}?charset\s{0,9}=[\s"']{0,9}([\w:.-]+)""")
# Some releases of html.parser take quadratic time on tags that never end. These patterns are linear.
_UNSEEN = re.compile(r"(?is)<!--.*?(?:-->|\Z)|<(script|style)\b.*?(?:</\1|\Z)[^<>]*>?")
_INLINE_TAG = re.compile(r"(?i)</?(?:a|b|i|u|em|strong|font|span|small|big|wbr)\b[^<>]*>")
_TAG = re.compile(r"<[a-zA-Z/!?][^<>]*>")
_LINK = re.compile(r"(?i)\b(?:https?|ftp)://(?:[^\s/\\?#<>\"'@]{0,200}@)?([\w.%-]{1,253})[^\s<>\"']*")
_SUPERSETS = {"iso8859-1": "cp1252", "ascii": "cp1252", "gb2312": "gb18030", "euc_kr": "cp949"}
# The WHATWG decoders of these two read more than Python's codecs of the same names.
_WHATWG_DECODERS = {"gbk": "gb18030", "iso-2022-jp": "iso2022_jp_ext"}
_NOT_CHARSETS = ("idna", "punycode", "unicode-escape", "raw-unicode-escape")


class Decoded(NamedTuple):
    headers: list[tuple[str, str]]
    """Names are in lower case."""
    text: str
    hosts: list[str]
    parts: list[str]
    """The types, charsets, transfer encodings and file endings of the MIME parts."""

    def header(self, name: str) -> str:
        return next((value for key, value in self.headers if key == name), "")


def decode(raw: bytes, rules: int) -> Decoded:
    def shown(text: str) -> str:
        return visible(text) if rules > 1 else text

    message = _original(_parse(raw, rules))
    # Mail readers take raw bytes in a header to be in the body's charset.
    charset = _parameter(message, "charset") if rules > 1 else ""
    headers = [(name.lower(), shown(_header_text(v, charset, rules))) for name, v in message.items()]
    texts, hosts, parts = [], [], []
    for part in message.walk():
        parts += _describe(part, rules)
        if not part.is_multipart() and part.get_content_maintype() in ("text", "multipart", "message"):
            text = _body_text(part, rules)
            if part.get_content_subtype() == "html":
                markup = text[:TEXT_CHARACTERS]
                source, text = shown(_unescaped(markup)), shown(_without_markup(markup))
            else:
                source = text = shown(text)[:TEXT_CHARACTERS]
            hosts += _LINK.findall(source)
            texts.append(_LINK.sub(" ", text))
    return Decoded(headers, "\n".join(texts)[:TEXT_CHARACTERS], hosts, parts)


class _Policy(Compat32):
    """Headers as they were sent, cut to a length that bounds the work on each."""

    rules = RULES_VERSION
    deepest = MOST_CONTAINERS

    def header_source_parse(self, sourcelines: list[str]) -> tuple[str, str]:
        name, value = super().header_source_parse(sourcelines)
        value = value[:HEADER_CHARACTERS]
        return name, _without_comments(value) if self.rules > 1 and name.lower() in _MIME_HEADERS else value

    def header_fetch_parse(self, name: str, value: str) -> str:
        return value


class _Part(Message):
    policy: _Policy
    depth = 0

    def attach(self, payload: Any) -> None:
        payload.depth = self.depth + 1
        if payload.depth > self.policy.deepest:
            raise RecursionError
        super().attach(payload)

    def get_param(
        self, param: str, failobj: Any = None, header: str = "content-type", unquote: bool = True
    ) -> Any:
        """As the standard library's, which takes quadratic time to split a header at its semicolons."""
        value = self.get(header, "")
        if param not in value.lower():
            return failobj
        pieces = (piece.partition("=") for piece in _PARAMETER.findall(value) if param in piece.lower())
        pairs = [(name.strip().lower(), given.strip()) for name, _, given in pieces]
        found = next((given for name, given in decode_params([("", ""), *pairs]) if name == param), None)
        if isinstance(found, tuple):
            return *found[:2], unquoted(found[2])
        return failobj if found is None else unquoted(found)


def _without_comments(value: str) -> str:
    """RFC 5322 comments nest, and do not begin inside a quoted string."""
    kept, depth, in_quotes = [], 0, False
    for piece in _COMMENT_PIECE.findall(value) if "(" in value else [value]:
        if piece == "(" and not in_quotes:
            depth += 1
        elif depth:
            depth -= piece == ")"
        else:
            in_quotes ^= piece == '"'
            kept.append(piece)
    kind, semicolon, parameters = "".join(kept).partition(";")
    return "/".join(map(str.strip, kind.split("/"))) + semicolon + parameters


def _parse(raw: bytes, rules: int) -> Message:
    """Line ends and an mbox's quoting are undone, so that a message reads the same wherever it is kept."""
    raw = raw[:READ_BYTES].removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
    head, gap, body = _QUOTED_FROM.sub(b"From ", raw).partition(b"\n\n")
    raw = head[:BODY_BYTES] + gap + body[:BODY_BYTES].rstrip()
    if rules > 1:
        raw = _SPACED_NAME.sub(rb"\1:", raw)
    deepest = min(2 * MOST_CONTAINERS, MOST_BOUNDARY_TESTS // (1 + raw.count(b"\n") + raw.count(b"\r")))
    settings: dict[str, Any] = {"rules": rules, "deepest": deepest}
    parser = BytesParser(_Part, policy=_Policy(**settings))
    if len(_CONTAINER.findall(raw)) <= MOST_CONTAINERS and raw.count(b"\n--") <= MOST_PARTS:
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


def _describe(part: Message, rules: int) -> list[str]:
    ending, charset = "", _parameter(part, "charset")
    with suppress(ValueError, TypeError):
        ending = "".join(_header_text(part.get_filename(""), "", rules).rpartition(".")[1:])
    encoding = part.get("content-transfer-encoding", "").strip()
    return [fact for fact in (part.get_content_type(), charset, encoding, ending) if fact]


def _body_text(part: Message, rules: int) -> str:
    # The package knows "base64" but not "base64 ", which mail readers accept.
    if encoding := part.get("content-transfer-encoding"):
        part.replace_header("content-transfer-encoding", encoding.strip())
    content, charset = part.get_payload(decode=True), _parameter(part, "charset")
    if not isinstance(content, bytes):
        return ""
    undeclared = (
        rules > 1 and part.get_content_subtype() == "html" and _codec(charset, rules) in (None, "ascii")
    )
    if undeclared and (meta := _META_CHARSET.search(content)):
        charset = meta[1].decode()
    return _text(content, charset, rules)


def _header_text(value: str, charset: str, rules: int) -> str:
    """Encoded words and raw bytes may be mixed in one header."""

    def encoded_word(word: re.Match[str]) -> str:
        with suppress(HeaderParseError, ValueError):
            pieces = decode_header(word[1])
            return "".join(p if isinstance(p, str) else _text(p, label or "", rules) for p, label in pieces)
        return word[0]

    if not value.isascii() or "\x1b" in value:
        value = _text(value.encode("utf-8", "surrogateescape"), charset, rules)
    return re.sub(r"(=\?[^?\s]+\?[bqBQ]\?[ ->@-~]*\?=)(?: (?==\?))?", encoded_word, " ".join(value.split()))


def _text(content: bytes, label: str, rules: int) -> str:
    """Bytes beyond ASCII that are valid UTF-8 are UTF-8, whatever the sender declared."""
    if not content.isascii():
        with suppress(UnicodeError):
            return content.decode()
    codec = _codec(label, rules) or "ascii"
    with suppress(LookupError, ValueError):
        if b"\0" in content or not codec.startswith(("utf-16", "utf-32")):
            return content.decode(_SUPERSETS.get(codec, codec), "replace")
    return content.decode("cp1252", "replace")


def _codec(label: str, rules: int) -> str | None:
    """Python's name for a charset label: by the WHATWG Encoding standard, or else by Python's own table."""
    label = label.partition("*")[0]
    with suppress(LookupError, ValueError):
        # The standard gives up on ISO-2022-KR and HZ, reads UTF-16 in one byte order, and has no ASCII.
        if rules > 1 and label not in ("", "us-ascii", "utf-8", "utf-16"):
            import webencodings

            found = webencodings.lookup(label)
            if found is not None and found.name not in ("replacement", "x-user-defined"):
                label = _WHATWG_DECODERS.get(found.name, found.codec_info.name)
        name = codecs.lookup(label).name
        return None if name in _NOT_CHARSETS else name
    return None


def _without_markup(markup: str) -> str:
    """Comments and inline tags leave no gap, since spam puts them inside words."""
    return _unescaped(_TAG.sub(" ", _INLINE_TAG.sub("", _UNSEEN.sub("", markup))))


def _unescaped(markup: str) -> str:
    # Python refuses to read a number of thousands of digits.
    return html.unescape(re.sub(r"&#0*([0-9]{1,8})[0-9]*", r"&#\1", markup))
