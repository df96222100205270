"""The settings of a text column. They are part of its schema, since they decide what is counted."""

import dataclasses
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from naively.data.encoder import Encoder, open_encoder
from naively.errors import ModelError, SettingError, quoted

TOKENISER_VERSION = 2
"""From version 2, tuned mode removes invisible characters. Plain mode's rules have not changed."""
EVENT_MODELS = ("multinomial", "bernoulli", "complement")
LONGEST_NGRAM = 8
_ENGLISH = """
    about above after again against all am an and any are as at be because been before being below
    between both but by can could did do does doing down during each for from further had has have
    having he her here hers herself him himself his how if in into is it its itself me my myself of
    off on once or other our ours ourselves out over own same shall she should so some such than that
    the their theirs them themselves then there these they this those through to under until up us
    was we were what when where which while who whom why will with would you your yours yourself a i
"""


@dataclass(frozen=True)
class TextOptions:
    """How documents become tokens, and how plain mode models them.

    >>> TextOptions(event_model="bernoulli", ngram_range=(1, 2), stop_words=["The"]).stop_words
    ('the',)
    """

    event_model: str = "multinomial"
    """Plain mode's model: "multinomial", "bernoulli" or "complement"."""
    ngram_range: tuple[int, int] = (1, 1)
    """The fewest and the most words in one of plain mode's tokens."""
    stop_words: Iterable[str] = ()
    """Words to leave out before n-grams are formed, or "english" for a list of function words."""
    vocabulary_limit: int = 4_000_000
    """The most tokens to keep of one sort (words, word pairs, ...). Past it the rarest are dropped."""
    version: int = dataclasses.field(default=TOKENISER_VERSION, compare=False)
    """The tokenising rules that a model was counted with."""
    encoder: str | None = None
    """A sentence encoder's folder, or its name on the Hugging Face Hub. Its embedding is one more term."""
    encoder_digest: str | None = None
    """The SHA-256 of the encoder's files that a model was counted with."""

    def __post_init__(self) -> None:
        if self.event_model not in EVENT_MODELS:
            raise SettingError(
                f"{quoted(self.event_model)} is not an event model for text.\n"
                f"Choose one of: {', '.join(EVENT_MODELS)}."
            )
        if not _is_whole(self.vocabulary_limit) or not 1 <= self.vocabulary_limit <= 10**9:
            raise SettingError(
                f"vocabulary_limit is {quoted(self.vocabulary_limit)}.\n"
                "Pass a whole number of tokens from 1 to 1,000,000,000."
            )
        if self.version not in range(1, TOKENISER_VERSION + 1):
            raise ModelError(
                f"The text was tokenised by the rules of version {quoted(self.version)}, and this release "
                f"knows those up to {TOKENISER_VERSION}.\nUpgrade naively, or train the model again."
            )
        if self.encoder is not None:
            if not isinstance(self.encoder, str | os.PathLike) or not self.encoder:
                raise SettingError(
                    f"encoder is {quoted(self.encoder)}.\nPass a folder, or a model's name on the hub."
                )
            object.__setattr__(self, "encoder", os.fspath(self.encoder))
        object.__setattr__(self, "vocabulary_limit", int(self.vocabulary_limit))
        object.__setattr__(self, "ngram_range", _checked_range(self.ngram_range))
        object.__setattr__(self, "stop_words", _checked_words(self.stop_words))

    @classmethod
    def of(cls, given: "TextOptions | Mapping[str, Any] | None") -> "TextOptions":
        """The options that a user gave as an instance, a dict or None."""
        if isinstance(given, TextOptions):
            return given
        if given is None:
            return cls()
        names = [field.name for field in dataclasses.fields(cls)]
        chosen = [name for name in names if name not in ("version", "encoder_digest")]
        remedy = f"Pass a TextOptions, or a dict with any of: {', '.join(chosen)}."
        if not isinstance(given, Mapping):
            raise SettingError(f"text is {quoted(given)}.\n{remedy}")
        for name in given:
            if name not in names:
                raise SettingError(f"{quoted(name)} is not an option for text.\n{remedy}")
        return cls(**given)

    def pinned(self) -> "TextOptions":
        """For a new model: with the encoder found or downloaded, and its digest taken."""
        if self.encoder is None:
            return self
        name = os.path.abspath(self.encoder) if os.path.isdir(self.encoder) else self.encoder
        return dataclasses.replace(self, encoder=name, encoder_digest=open_encoder(name).digest)

    def open_encoder(self) -> Encoder:
        return open_encoder(str(self.encoder), str(self.encoder_digest))

    def to_json(self) -> dict[str, Any]:
        lists = {"ngram_range": list(self.ngram_range), "stop_words": list(self.stop_words)}
        return {name: value for name, value in dataclasses.asdict(self).items() if value is not None} | lists

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "TextOptions":
        return cls.of(fields)


def _is_whole(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _checked_range(given: Any) -> tuple[int, int]:
    pair = isinstance(given, tuple | list) and len(given) == 2 and all(map(_is_whole, given))
    if not pair or not 1 <= given[0] <= given[1] <= LONGEST_NGRAM:
        raise SettingError(
            f"ngram_range is {quoted(given)}.\n"
            f"Pass the fewest and the most words, from 1 to {LONGEST_NGRAM}: (1, 2) is words and word pairs."
        )
    return int(given[0]), int(given[1])


def _checked_words(given: Any) -> tuple[str, ...]:
    if given is None:
        return ()
    if isinstance(given, str):
        words = _ENGLISH.split() if given == "english" else None
    else:
        words = list(given) if isinstance(given, Iterable) else None
    if words is None or not all(isinstance(word, str) for word in words):
        raise SettingError(f'stop_words is {quoted(given)}.\nPass a list of words, or "english".')
    return tuple(sorted({word.lower() for word in words}))
