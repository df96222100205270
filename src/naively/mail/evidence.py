"""What the filter knows a message by: its tokens in three columns, and a digest.

Learned messages are recognised and moved by these rules, so any change to them or to the decoding
must raise `RULES_VERSION`, and keep the older rules for the filters that were made with them.
"""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from naively.mail.mime import RULES_VERSION, Decoded, decode

COLUMNS = ("headers", "subject", "body")
DIGEST_BYTES = 16
LONGEST_TOKEN = 60

# Only these are read. No list of the headers that filters and mail readers add could be complete.
_READ_HEADERS = frozenset(
    """
    from sender reply-to return-path to cc received message-id in-reply-to references organization
    list-id list-unsubscribe precedence user-agent x-mailer x-mimeole x-priority x-msmail-priority
    importance mime-version content-language errors-to auto-submitted
    """.split()  # noqa: SIM905
)
_VERDICT_TAG = re.compile(
    r"(?i)(?:\*{1,9}|[\[{(<]) ?(?:(?:possible|probable|suspected|likely|maybe) )?"
    r"(?:spam|junk|unsure|ham|bulk)\b[ \d.,:?!%/=+-]{0,20}(?:\*{1,9}|[\]})>])|^spam:"
)
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_UNSPACED_PAIR = re.compile(f"(?=([{_UNSPACED}]{{2}}))")
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_SURROGATE = re.compile("[\ud800-\udfff]")
_INVISIBLE_IN_RULES_1 = re.compile("[\xad\u200b-\u200f\u2060\ufeff\ud800-\udfff]")
_NO_JOINERS = dict.fromkeys((0x200C, 0x200D))
# Marks and joiners count as letters, since many scripts spell with them.
_LETTER = r"[\w\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff\u200c\u200d]"
_WORD = re.compile(rf"[$€£]?{_LETTER}+(?:['.-]{_LETTER}+)*[%!]?")
_ADDRESS_PART = re.compile(r"\w+(?:[.-]\w+)*")


class Evidence(NamedTuple):
    tokens: tuple[list[str], ...]
    """The distinct tokens of each of `COLUMNS`."""
    digest: bytes
    """It covers the tokens, so two messages with one digest add exactly the same counts."""


def evidence_of(raw: bytes, rules: int = RULES_VERSION) -> Evidence:
    message = decode(raw, rules)
    subject = _VERDICT_TAG.sub(" ", message.header("subject"))
    links = [f"link:{name}" for host in message.hosts for name in _domains(host.lower())]
    body = [*_words(message.text, rules), *links]
    tokens = tuple(map(_distinct, (_header_tokens(message), _words(subject, rules), body)))
    identity = [message.header("message-id"), message.header("date"), subject, message.text]
    lines = [*(" ".join(text.split()) for text in identity), *map(" ".join, tokens)]
    return Evidence(tokens, hashlib.sha256("\n".join(lines).encode(errors="replace")).digest()[:DIGEST_BYTES])


def _distinct(tokens: Iterable[str]) -> list[str]:
    short = {token for token in tokens if len(token) <= LONGEST_TOKEN}
    return sorted(
        token for token in short if token.isprintable() or token.translate(_NO_JOINERS).isprintable()
    )


def _words(text: str, rules: int) -> Iterator[str]:
    """Scripts without spaces give their pairs of characters. A word in capitals is a token of its own."""
    if not text.isascii():
        text = unicodedata.normalize(
            "NFKC", (_SURROGATE if rules > 1 else _INVISIBLE_IN_RULES_1).sub("", text)
        )
        yield from _UNSPACED_PAIR.findall(text)
        text = _UNSPACED_RUN.sub(" ", text)
    for word in set(_WORD.findall(text)):
        yield word if word.isupper() else word.lower()


def _header_tokens(message: Decoded) -> Iterator[str]:
    yield from (f"part:{fact.lower()}" for fact in message.parts)
    for name, value in message.headers:
        if name in _READ_HEADERS:
            yield f"{name}:"
            # A Received header ends in its date, which says when a message came and not what it is.
            value = value.partition(";")[0] if name == "received" else value
            for word in _ADDRESS_PART.findall(value.lower()):
                yield from (f"{name}:{part}" for part in _domains(word))


def _domains(host: str) -> list[str]:
    """A host with the domain or network that it is in."""
    labels = host.strip(".").split(".")
    if len(labels) == 4 and all(map(str.isdigit, labels)):
        return [host, ".".join(labels[:3]), "numeric"]
    return [".".join(labels), ".".join(labels[-2:])]
