"""A document of paragraphs and tables, written as plain text, Markdown or HTML. Users' text is never markup."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from rich.cells import cell_len

from naively.errors import printable

WIDTH = 88
LONGEST_CELL = 72
_MARKUP = re.compile(r"[\\`*_\[\]<>|$~#&!@]|(?<=\w):(?=[/\w])|(?<=www)\.")
_LIST_MARK = re.compile(r"^(\d*)([-+=.)])")


class Heading(NamedTuple):
    text: str


class DisplayTable(NamedTuple):
    """A table. The first `labels` columns align left, the next `figures` (or all) right, and the rest left."""

    rows: Sequence[Sequence[str]]
    labels: int = 1
    figures: int | None = None
    caption: str = ""
    footer: Sequence[str] = ()
    header: bool = True
    """Whether the first row names the columns."""

    def is_figure(self, column: int) -> bool:
        return self.labels <= column and (self.figures is None or column < self.labels + self.figures)


class Arithmetic(NamedTuple):
    """Lines of arithmetic, each after its label."""

    lines: Sequence[tuple[str, str]]


class Lines(NamedTuple):
    """Sentences that each keep a line of their own, however long, so that a search finds them whole."""

    lines: Sequence[str]


Block: TypeAlias = str | Heading | DisplayTable | Arithmetic | Lines


class Document(str):
    """Text that a prompt shows without quotes, and a notebook with real tables."""

    blocks: Sequence[Block]

    def __repr__(self) -> str:
        return str(self)

    def _repr_markdown_(self) -> str:
        return "\n\n".join(map(_as_markdown, self.blocks))

    def _repr_html_(self) -> str:
        from naively.render.html import notebook_html

        return notebook_html("document.html", blocks=[(type(block).__name__, block) for block in self.blocks])


class Page(str):
    """A whole HTML page, which a notebook shows in a frame."""

    def __repr__(self) -> str:
        return f"<an HTML page of {len(self):,} characters>"

    def _repr_html_(self) -> str:
        from naively.render.html import notebook_html

        return notebook_html("frame.html", page=self)


def write(blocks: Sequence[Block], markdown: bool = False, inset: bool = True) -> Document:
    """`inset` indents tables and cuts their long cells short, as suits a table between paragraphs.

    >>> write([DisplayTable([["fruit", "rows"], ["[b]fig", "12"]], caption="Counts")], inset=False)
    Counts
    fruit   rows
    [b]fig    12
    """
    parts = (_as_markdown(block) if markdown else _as_text(block, inset) for block in blocks)
    document = Document("\n\n".join(parts))
    document.blocks = blocks
    return document


def table_lines(grid: DisplayTable) -> list[str]:
    width = max(map(len, grid.rows), default=0)
    return aligned(grid.rows, [grid.is_figure(place) for place in range(width)])


def aligned(rows: Sequence[Sequence[str]], right: Sequence[bool]) -> list[str]:
    """A table's rows, aligned by Rich for a terminal. `right` says which columns align right."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table.grid(padding=(0, 2))
    columns = [*zip(*rows, strict=True)]
    for flag in right:
        table.add_column(justify="right" if flag else "left", no_wrap=True)
    # Rich's cost is by the cell, so each column goes in as one cell of many lines. `Text` is never markup.
    table.add_row(*(Text("\n".join(map(printable, column))) for column in columns))
    console = Console(width=1 << 30, height=1, force_jupyter=False, legacy_windows=False)
    lines = console.render_lines(table, pad=False) if columns else []
    return ["".join(segment.text for segment in line).rstrip() for line in lines]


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


def _as_text(block: Block, inset: bool) -> str:
    if isinstance(block, str):
        return wrapped(printable(block))
    if isinstance(block, Lines):
        return "\n".join(map(printable, block.lines))
    if isinstance(block, Heading):
        return f"{printable(block.text)}\n{'-' * cell_len(printable(block.text))}"
    if isinstance(block, Arithmetic):
        labels = [printable(shortened(label, 36)) + ":" for label, _ in block.lines]
        width = widest(labels) + 1
        return "\n".join(
            wrapped(printable(line), f"  {padded(label, width)}", " " * (width + 2))
            for label, (_, line) in zip(labels, block.lines, strict=True)
        )
    if inset:
        block = block._replace(rows=[[shortened(cell, LONGEST_CELL) for cell in row] for row in block.rows])
    lines = [f"{'  ' * inset}{line}".rstrip() for line in table_lines(block)]
    return "\n".join([*filter(None, [printable(block.caption)]), *lines, *map(printable, block.footer)])


def _as_markdown(block: Block) -> str:
    if isinstance(block, str):
        return _escaped(block)
    if isinstance(block, Lines):
        return "\n\n".join(map(_escaped, block.lines))
    if isinstance(block, Heading):
        return f"### {_escaped(block.text)}"
    if isinstance(block, Arithmetic):
        return "\n".join(f"- {_escaped(label)}: {_escaped(line)}" for label, line in block.lines)
    rows = [[_escaped(shortened(cell, LONGEST_CELL)) for cell in row] for row in block.rows]
    width = len(rows[0]) if rows else 0
    head = rows.pop(0) if rows and block.header else [""] * width
    rule = ["--:" if block.is_figure(place) else ":--" for place in range(width)]
    table = "\n".join(f"| {' | '.join(row)} |" for row in [head, rule, *rows] if row)
    return "\n\n".join(filter(None, [_escaped(block.caption), table, *map(_escaped, block.footer)]))


def _escaped(text: str) -> str:
    text = _MARKUP.sub(r"\\\g<0>", printable(text).replace("\xa0", " ").strip())
    return _LIST_MARK.sub(r"\1\\\2", text) if re.match(r"\d*[-+=.)]+(\s|$)", text) else text
