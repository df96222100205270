"""A short document, written as plain text or as Markdown. In both, users' text stays text."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from rich.cells import cell_len

from naively.errors import printable

WIDTH = 88
_MARKUP = re.compile(r"[\\`*_\[\]<>|$~#&!@]|(?<=\w):(?=[/\w])|(?<=www)\.")
_LIST_MARK = re.compile(r"^(\d*)([-+=.)])")


class Heading(NamedTuple):
    text: str


class Grid(NamedTuple):
    """The first row is the header. The first `labels` columns, and any past `figures` more, align left."""

    rows: Sequence[Sequence[str]]
    labels: int = 1
    figures: int | None = None

    def is_figure(self, column: int) -> bool:
        return self.labels <= column and (self.figures is None or column < self.labels + self.figures)


class Arithmetic(NamedTuple):
    """Lines of arithmetic, each after its label."""

    lines: Sequence[tuple[str, str]]


Block: TypeAlias = str | Heading | Grid | Arithmetic


class Written(str):
    """Text that a notebook renders and a prompt shows without quotes."""

    markdown: str

    def __repr__(self) -> str:
        return str(self)

    def _repr_markdown_(self) -> str:
        return self.markdown


def write(blocks: Sequence[Block], markdown: bool = False) -> Written:
    marked = "\n\n".join(map(_as_markdown, blocks))
    written = Written(marked if markdown else "\n\n".join(map(_as_text, blocks)))
    written.markdown = marked
    return written


def shortened(text: str, limit: int = 48) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def padded(text: str, width: int, right: bool = False) -> str:
    gap = " " * (width - cell_len(text))
    return gap + text if right else text + gap


def widest(texts: Iterable[str]) -> int:
    return max(map(cell_len, texts), default=0)


def wrapped(text: str, first: str = "", later: str = "") -> str:
    """Lines break at plain spaces only, so that a no-break space holds a formula's parts together."""
    lines = textwrap.fill(text, WIDTH, initial_indent=first, subsequent_indent=later, break_on_hyphens=False)
    return lines.replace("\xa0", " ")


def _as_text(block: Block) -> str:
    if isinstance(block, str):
        return wrapped(printable(block))
    if isinstance(block, Heading):
        return f"{printable(block.text)}\n{'-' * cell_len(printable(block.text))}"
    if isinstance(block, Arithmetic):
        labels = [printable(shortened(label, 36)) + ":" for label, _ in block.lines]
        width = widest(labels) + 1
        return "\n".join(
            wrapped(printable(line), f"  {padded(label, width)}", " " * (width + 2))
            for label, (_, line) in zip(labels, block.lines, strict=True)
        )
    rows = [[printable(shortened(cell, 72)) for cell in row] for row in block.rows]
    widths = [widest(column) for column in zip(*rows, strict=True)]
    cells = ([padded(cell, widths[j], block.is_figure(j)) for j, cell in enumerate(row)] for row in rows)
    return "\n".join(("  " + "  ".join(row)).rstrip() for row in cells)


def _as_markdown(block: Block) -> str:
    if isinstance(block, str):
        return _escaped(block)
    if isinstance(block, Heading):
        return f"### {_escaped(block.text)}"
    if isinstance(block, Arithmetic):
        return "\n".join(f"- {_escaped(label)}: {_escaped(line)}" for label, line in block.lines)
    rows = [[_escaped(shortened(cell, 72)) for cell in row] for row in block.rows]
    rows.insert(1, ["--:" if block.is_figure(j) else ":--" for j in range(len(rows[0]))])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _escaped(text: str) -> str:
    text = _MARKUP.sub(r"\\\g<0>", printable(text).replace("\xa0", " ").strip())
    return _LIST_MARK.sub(r"\1\\\2", text) if re.match(r"\d*[-+=.)]+(\s|$)", text) else text
