"""What a caller can tell the reader: the user's overrides, and what a trained model expects."""

import codecs
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from naively.errors import ModelError, SettingError, quoted

# The start of a note that may mean wrong values.
WARNING = "Warning: "
SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": " "}


@dataclass(frozen=True)
class ReadOptions:
    """Overrides of the reader's guesses. Whatever is left as None is guessed."""

    format: str | None = None
    separator: str | None = None
    quote: str | None = None
    encoding: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    decimal: str | None = None
    missing: Sequence[str] | None = None
    date_format: str | None = None
    sheet: str | int | None = None
    skip_bad_rows: bool = False

    def __post_init__(self) -> None:
        self._respell("separator", {**SEPARATORS, "\\t": "\t"})
        self._respell("quote", {"none": ""})
        self._respell("decimal", {"point": ".", "comma": ","})
        if isinstance(self.missing, str):
            object.__setattr__(self, "missing", [self.missing])
        self._require(
            "separator",
            is_separator(self.separator or ""),
            f"one ASCII character, or one of {', '.join(SEPARATORS)}",
        )
        self._require("quote", self.quote in ('"', "'", ""), "a double quote, a single quote or none")
        self._require("decimal", self.decimal in (".", ","), "point or comma")
        self._require("skip_rows", (self.skip_rows or 0) >= 0, "0 or more")
        self._require("encoding", _is_encoding(self.encoding or ""), "a name such as utf-8 or cp1251")
        self._require("date_format", "%" in (self.date_format or ""), "a pattern such as %d/%m/%Y")

    def _respell(self, name: str, spellings: dict[str, str]) -> None:
        value = getattr(self, name)
        object.__setattr__(self, name, spellings.get(value, value))

    def _require(self, name: str, valid: bool, wanted: str) -> None:
        value = getattr(self, name)
        if value is not None and not valid:
            raise SettingError(f"--{name.replace('_', '-')} cannot be {quoted(value)}.\nGive {wanted}.")


def is_separator(text: str) -> bool:
    """Whether `text` can stand between the cells of delimited text."""
    return len(text) == 1 and text.isascii() and text not in "\"'\r\n\0"


def _is_encoding(name: str) -> bool:
    try:
        "".encode(name)
        codecs.getincrementaldecoder(name)
    except (LookupError, ValueError):
        return False
    return True


@dataclass(frozen=True)
class Layout:
    """What a model should remember of its training file, to read later files that cannot say it."""

    header: bool = True
    target_position: int | None = None
    decimal: str | None = None
    first_index: int | None = None
    missing: Sequence[str] | None = None
    per_cent: Sequence[str] = ()
    """The columns that were written with a per cent sign."""

    @classmethod
    def of(cls, record: Mapping[str, Any] | None) -> "Layout":
        """From a model's metadata. A model that was not trained on a file gets the defaults."""
        try:
            return cls(**record or {})
        except TypeError:
            raise ModelError(
                "The model file is damaged (its note of the data's layout). Train it again."
            ) from None

    def __post_init__(self) -> None:
        """These values come back from a model file, which may be damaged."""
        position, markers = self.target_position, () if self.missing is None else self.missing
        if not (
            isinstance(self.header, bool)
            and (position is None or (isinstance(position, int) and 0 < position < 1 << 31))
            and self.decimal in (None, ".", ",")
            and self.first_index in (None, 0, 1)
            and all(isinstance(texts, list | tuple) for texts in (markers, self.per_cent))
            and all(isinstance(text, str) for text in (*markers, *self.per_cent))
        ):
            raise TypeError("This is not the layout of any file.")


def per_cent_note(name: str, bare: str | None) -> str:
    """`bare` is a cell that lacks the sign, or None where the signs are new."""
    fault = (
        "has per cent signs, and had none in training"
        if bare is None
        else f"is in per cent, but {quoted(bare)} has no sign"
    )
    return f"{WARNING}column {quoted(name)} {fault}. 45% is read as 0.45 and 45 as 45, so check the scale."


@dataclass(frozen=True)
class ExpectedColumn:
    """A model's column. `kind` is number, category, flag, date or text."""

    name: str
    kind: str
    date_format: str | None = None
    values: Container[str] = ()


@dataclass(frozen=True)
class Expected:
    """A model's columns in training order, without its target. Types come from here, not from guesses."""

    columns: Sequence[ExpectedColumn]
    target: str | None = None
    labels: Container[str] = ()
    layout: Layout | None = None
