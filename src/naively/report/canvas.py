"""What all plots share: colours, text that stays as written, heat maps, and inline SVG."""

import io
import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

import matplotlib as mpl
import numpy as np
from markupsafe import Markup, escape
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colorbar import Colorbar
from matplotlib.figure import Figure
from matplotlib.text import Text
from rich.cells import cell_len, set_cell_size

from naively.arrays import Floats
from naively.errors import printable

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#333333")
"""Okabe and Ito's palette, whose colours differ under every common colour blindness."""
DASHES = ("-", "--", "-.", ":")
GREY = "#9aa3ab"
INK = "#56606a"
WIDEST_LABEL = 60
CARD_WIDTH = 3.7
"""In inches. At this width a plot's text is as large on a phone as on a desktop."""
ROOT_TICKS = (0, 0.01, 0.1, 0.25, 0.5, 1)

PAGE_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "naively",
    "font.size": 8.5,
    "axes.edgecolor": GREY,
    "text.color": INK,
    "axes.labelcolor": INK,
    "xtick.color": INK,
    "ytick.color": INK,
    "axes.formatter.limits": (-4, 6),
}


def tag(name: object, most: int = WIDEST_LABEL) -> str:
    """A user's name or value, with control characters spelt out, no wider than `most` Latin letters.

    It is cut in the middle, since long names often differ only in their ends.
    """
    text = printable(str(name))
    if cell_len(text) <= most:
        return text
    start, end = set_cell_size(text, most - most // 3 - 1), set_cell_size(text[::-1], most // 3)
    return f"{start.rstrip()}…{end.rstrip()[::-1]}"


def in_percent(share: float, _place: float = 0) -> str:
    """A tick's label."""
    return f"{100 * share:.4g}%"


def finish(ax: Axes, title: str, x: str = "", y: str = "") -> Axes:
    ax.spines[["top", "right"]].set_visible(False)
    as_written([ax.set_title(title), ax.set_xlabel(x), ax.set_ylabel(y)])
    return ax


def name_ticks(
    ax: Axes, side: str, names: Sequence[str], places: Sequence[float] | None = None, room: int = 30
) -> None:
    """Label the "x" or "y" axis. Names along x are turned unless they fit in `room` letters."""
    axis, names = ax.xaxis if side == "x" else ax.yaxis, [tag(name) for name in names]
    axis.set_ticks(range(len(names)) if places is None else places, names)
    as_written(axis.get_ticklabels())
    if side == "x" and len(names) * (1 + max(map(cell_len, names), default=0)) > room:
        for text in axis.get_ticklabels():
            text.set(rotation=45 if len(names) <= 8 else 90, ha="right", va="center", rotation_mode="anchor")


def legend(ax: Axes, marks: Sequence[Any], names: Sequence[str], place: Any = "best") -> None:
    # Set afterwards, since Matplotlib hides a label that starts with an underscore.
    texts = ax.legend(marks, ["-"] * len(marks), frameon=False, loc=place).get_texts()
    for text, name in zip(texts, names, strict=True):
        text.set_text(name)
    as_written(texts)


def as_written(texts: Iterable[Artist]) -> None:
    """Keep `$x$` from being read as a formula, and find fonts for the scripts that the usual one lacks."""
    for text in texts:
        assert isinstance(text, Text)
        text.set(parse_math=False, usetex=False)
        if not text.get_text().isascii():
            families, path = text.get_fontfamily(), font_manager.findfont(text.get_fontproperties())
            lacking = [char for char in text.get_text() if not _has(path, char)]
            text.set_fontfamily([*families, *dict.fromkeys(filter(None, map(_family_with, lacking)))])


def _has(path: str, char: str) -> bool:
    try:
        return bool(font_manager.get_font(path).get_char_index(ord(char)))
    except (OSError, RuntimeError):
        return False


@cache
def _family_with(char: str) -> str | None:
    fonts = sorted(
        font_manager.fontManager.ttflist, key=lambda font: (font.weight != 400, "Mono" in font.name)
    )
    # The last-resort font has every character, as a box.
    return next((f.name for f in fonts if "Last" not in f.name and _has(f.fname, char)), None)


def bars(ax: Axes, names: Sequence[str], values: Sequence[float], show: Callable[[float], str]) -> None:
    """One bar a name, from the top down, each with its figure."""
    drawn = ax.barh(range(len(names)), values, color=COLOURS[0])
    ax.bar_label(drawn, [show(value) for value in values], padding=3)
    name_ticks(ax, "y", names)
    ax.set_ylim(max(1, len(names)) - 0.4, -0.6)
    ax.margins(x=0.15)


def heat_map(ax: Axes, values: Floats, caption: str, **style: Any) -> Colorbar:
    style = {"cmap": "Blues", "vmin": 0, **style}
    image = ax.imshow(values, aspect="auto", interpolation="none", **style)
    beyond = "max" if (values > image.get_clim()[1]).any() else "neither"
    bar = ax.figure.colorbar(image, ax=ax, fraction=0.04, pad=0.03, aspect=35, label=caption, extend=beyond)
    bar.outline.set_visible(False)
    as_written([bar.ax.yaxis.label])
    return bar


def largest(weights: Floats, count: int) -> list[int]:
    """The positions of the `count` largest weights, in their own order."""
    return sorted(np.argsort(-weights, kind="stable")[:count].tolist())


def svg(draw: Callable[[Axes], object], description: str, height: float = 2.6) -> Markup:
    """A plot for the page, which sets the title and the key itself. The browser draws its text, in its theme."""
    out = io.StringIO()
    with mpl.rc_context(mpl.rcParamsDefault), mpl.rc_context(PAGE_STYLE), warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "Glyph .* missing|Matplotlib currently does not support|constrained_layout not"
        )
        figure = Figure((CARD_WIDTH, height), layout="constrained")
        ax = figure.add_subplot()
        draw(ax)
        ax.set_title("")
        if (key := ax.get_legend()) is not None:
            key.remove()
        metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(out, format="svg", transparent=True, metadata=metadata)
    markup = out.getvalue()
    markup = re.sub(r'<g id="[^"]*"', "<g", markup[markup.index("<svg") :])
    head, _, body = markup.partition(">")
    head = re.sub(r' (xmlns\S*|version|height)="[^"]*"', "", head)
    body = re.sub(
        rf"(fill|stroke): ({INK}|{COLOURS[-1]})(?=[^<]*>)", r"\1: currentColor", re.sub(r"\n +", "\n", body)
    )
    return Markup(f'{head} role="img" aria-label="{escape(printable(description))}">{body}')
