"""What a model remembers beside its counts. None of it changes a score."""

from dataclasses import dataclass, fields, replace
from typing import Self

from naively.stats.counts import Label
from naively.stats.records import Record, require, value_in

_STORED: dict[str, tuple[str, type]] = {
    "layout": ("layout", dict),
    "weight_column": ("weight column", str),
    "group_column": ("group column", str),
    "from_folder": ("from a folder", bool),
    "label_type": ("label type", str),
    "declared": ("declared classes", list),
    "tag_form": ("tag form", str),
    "tag_separator": ("tag separator", str),
    "mail": ("mail", dict),
    "sealed": ("sealed", str),
}
"""Each field's key and type in the model file."""


@dataclass(frozen=True)
class Metadata:
    """A field that is at its default is left out of the file."""

    layout: Record | None = None
    """The record of the training file's `io.options.Layout`."""
    weight_column: str | None = None
    from_folder: bool = False
    """Whether it was trained on a folder with one document a file."""
    label_type: str | None = None
    """The type of labels that are held as text: "bytes", "date", "datetime" or "zoned"."""
    declared: tuple[Label, ...] = ()
    """Classes that the user has announced, which may have no rows yet."""
    mail: Record | None = None
    """The mail filter's version of its rules, and the digests of its messages."""
    sealed: str | None = None
    """If other metadata must match the counts: the message with which any change to them is refused."""
    group_column: str | None = None

    tag_form: str | None = None
    """The one of `data.tags.FORMS` that a model's tags came in."""
    tag_separator: str | None = None
    """What stands between the tags of a cell."""

    def declaring(self, labels: tuple[Label, ...]) -> Self:
        return replace(self, declared=tuple(dict.fromkeys([*self.declared, *labels])))

    def merged(self, other: Self) -> Self:
        """The classes that either declares; of the rest, `other` only fills the gaps."""
        known = {f.name: getattr(self, f.name) or getattr(other, f.name) for f in fields(self)}
        return replace(self, **known).declaring(other.declared)

    def to_record(self) -> Record:
        record = {key: getattr(self, name) for name, (key, _) in _STORED.items()}
        return {key: list(v) if isinstance(v, tuple) else v for key, v in record.items() if v}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        found: Record = {
            name: value_in(record, key, kind)
            for name, (key, kind) in _STORED.items()
            if record.get(key) is not None
        }
        declared = tuple(found.pop("declared", ()))
        require(all(isinstance(label, Label) for label in declared), "a declared class is no label")
        return cls(**found, declared=declared)
