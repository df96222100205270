"""Remove Unicode's default-ignorable code points, which show nothing and so can hide a word."""

import html
import re
from functools import cache
from typing import Any

ENTITY = re.compile(r"&(?:#0*[0-9]{3,6}|#[xX]0*[0-9a-fA-F]{2,5}|[A-Za-z]{3,24});")
# The joiners that change how a word is written (Unicode Standard Annex 31): either one beside an
# Indic virama, and a non-joiner between two letters of a cursive script that would otherwise join.
INVISIBLE = r"""
    \p{Default_Ignorable_Code_Point}
    (?<! \p{ccc=Virama} [\u200c\u200d] )
    (?<! [\u200c\u200d] (?= \p{ccc=Virama} ) )
    (?<! [\p{jt=D}\p{jt=L}] \p{jt=T}{0,8} \u200c (?= [\p{jt=T}\u200c]{0,8} [\p{jt=D}\p{jt=R}] ) )
"""


@cache
def _invisible() -> Any:
    import regex

    return regex.compile(INVISIBLE, regex.VERBOSE)


def _unescaped_if_invisible(entity: re.Match[str]) -> str:
    character = html.unescape(re.sub(r"(#[xX]?)0*", r"\1", entity[0]))
    return character if not character.isascii() and _invisible().fullmatch(character) else entity[0]


def visible(text: str) -> str:
    r"""The text without invisible characters, whether raw or written as HTML entities.

    >>> visible("re\xadfund pay&#8203;ment &amp; more")
    'refund payment &amp; more'
    """
    if "&" in text:
        text = ENTITY.sub(_unescaped_if_invisible, text)
    return text if text.isascii() else str(_invisible().sub("", text))


def visible_positions(text: str) -> list[int]:
    """Where each character of `visible(text)` is in `text`."""
    entities = (match for match in ENTITY.finditer(text) if _unescaped_if_invisible(match) != match[0])
    inside = {i for match in entities for i in range(match.start() + 1, match.end())}
    positions = [i for i in range(len(text)) if i not in inside]
    hidden = {match.start() for match in _invisible().finditer(ENTITY.sub(_unescaped_if_invisible, text))}
    return [position for i, position in enumerate(positions) if i not in hidden]
