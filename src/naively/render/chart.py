"""One row's reasons as ranked bars, for a terminal or a notebook."""

import itertools
import math
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from naively.errors import printable
from naively.render.document import padded, shortened, widest, wrapped
from naively.render.numbers import counted, from_log, percent, times

BAR = 12
LONGEST_NAME = 48
LONGEST_TEXT = 1200
MOST_MARKED = 12
PAIR_NOTE = "A pair or triple (… and …) is what values say together, beyond what each says alone."
# Blue and orange stay apart under every common kind of colour blindness.
_ANSI = {True: "\x1b[1;38;5;33m", False: "\x1b[1;38;5;208m"}
_CSS = {True: "0,114,178", False: "230,120,0"}


@dataclass(frozen=True)
class Chart:
    """Strengths are log odds for the first class against the second."""

    target: str
    classes: tuple[str, str]
    probabilities: tuple[float, float]
    prior: tuple[str, float]
    reasons: list[tuple[str, float]]
    weaker: list[float]
    texts: dict[str, list[tuple[str, float]]]
    skipped: list[str]
    possible: bool
    has_pairs: bool

    @property
    def contested(self) -> bool:
        return self.classes[0] != self.classes[1]

    @property
    def title(self) -> str:
        first, second = (f"{c} ({percent(p)})" for c, p in zip(self.classes, self._shown, strict=True))
        if not self.contested:
            return f"{self.target} is {first}"
        if self.probabilities[0] <= self.probabilities[1]:
            return f"{self.target}: {first} against {second}"
        return f"{self.target} is {first} rather than {second}"

    @property
    def _shown(self) -> tuple[float, float]:
        """A probability that only rounding made 0 or 1 is not shown as certain."""
        if not (self.contested and math.isfinite(self.total)):
            return self.probabilities
        first, second = (min(max(p, 1e-9), 1 - 1e-9) for p in self.probabilities)
        return first, second

    @property
    def total(self) -> float:
        return sum(strength for _, strength in self.lines)

    @property
    def lines(self) -> list[tuple[str, float]]:
        rest = [(counted(len(self.weaker), "weaker reason"), sum(self.weaker))] * bool(self.weaker)
        return [*self.reasons, *rest, self.prior]

    def lengths(self) -> list[float]:
        """From 0 to 1. What rules a class out has a full bar, and the rest at most three quarters then."""
        sizes = [0 if math.isnan(strength) else abs(strength) for _, strength in self.lines]
        longest = max([math.log(2), *filter(math.isfinite, sizes)]) / (0.75 if math.inf in sizes else 1)
        return [min(1, size / longest) for size in sizes]

    def effect(self, strength: float) -> str:
        if math.isnan(strength):
            return "rule out both"
        return f"rules out {self.classes[strength > 0]}" if math.isinf(strength) else times(strength)

    def notes(self) -> list[str]:
        notes = []
        if not self.possible:
            notes.append(
                "Every class is ruled out, so the answer is the prior alone. Smoothing (alpha) avoids this."
            )
        elif self.contested and math.isfinite(total := self.total):
            odds = from_log(abs(total), 2)
            odds = f"{odds} to 1" if total >= 0 else f"1 to {odds}"
            notes.append(
                f"Multiplied together: odds of {odds} for {self.classes[0]} against {self.classes[1]}."
            )
        if self.has_pairs:
            notes.append(PAIR_NOTE)
        if self.skipped:
            more = f"; and {len(self.skipped) - 5:,} more" * (len(self.skipped) > 5)
            notes.append(f"No evidence: {'; '.join(shortened(cell, 80) for cell in self.skipped[:5])}{more}.")
        return notes


def as_text(chart: Chart, colour: bool = False) -> str:
    parts = [printable(chart.title)]
    if chart.contested:
        parts.append("\n".join(_bars(chart, colour)))
        parts += [_marked_text(name, pieces, colour) for name, pieces in chart.texts.items()]
    return "\n\n".join(
        [*parts, *filter(None, ["\n".join(wrapped(printable(note)) for note in chart.notes())])]
    )


def _bars(chart: Chart, colour: bool) -> list[str]:
    names = [_name_lines(printable(text)) for text, _ in chart.lines]
    first, second = (printable(shortened(label, 30)) for label in chart.classes)
    width = widest(line for name in names for line in name)
    lines = [f"  {padded(f'for {second}', width + 2 + BAR, right=True)}│for {first}"]
    for name, (_, strength), length in zip(names, chart.lines, chart.lengths(), strict=True):
        bar = "█" * round(BAR * length)
        left, right = (bar, "") if strength < 0 else ("", bar)
        left, right = left.rjust(BAR), right.ljust(BAR)
        if colour:
            left, right = _painted(left, False), _painted(right, True)
        lines.append(f"  {padded(name[0], width)}  {left}│{right} {printable(chart.effect(strength))}")
        lines += [f"  {padded(rest, width + 2 + BAR)}│" for rest in name[1:]]
    return lines


def _name_lines(text: str) -> list[str]:
    """A long pair is broken between its halves."""
    first, joint, second = text.partition(" and ")
    if len(text) > LONGEST_NAME and joint and len(first) <= LONGEST_NAME:
        return [first, shortened(f"  and {second}", LONGEST_NAME)]
    return textwrap.wrap(text, LONGEST_NAME, subsequent_indent="  ", max_lines=2, placeholder="…") or [""]


def _painted(text: str, favours: bool) -> str:
    return f"{_ANSI[favours]}{text}\x1b[0m"


def _marked(pieces: list[tuple[str, float]]) -> list[tuple[str, float]]:
    """The start of a text, with a weight from -1 to 1 on its most telling words and 0 on the rest."""
    sizes = sorted((abs(strength) for _, strength in pieces if math.isfinite(strength)), reverse=True)
    top = max([1e-9, *sizes[:1]])
    least = max([top / 5, *sizes[MOST_MARKED - 1 : MOST_MARKED]])
    marked: list[tuple[str, float]] = []
    length = 0
    for text, strength in pieces:
        if length + len(text) > LONGEST_TEXT:
            return [*marked, (text[: LONGEST_TEXT - length] + "…", 0.0)]
        marked.append((re.sub(r"\s+", " ", text), max(-1, min(1, strength / top)) * (abs(strength) >= least)))
        length += len(text)
    return marked


def _marked_text(name: str, pieces: list[tuple[str, float]], colour: bool) -> str:
    def mark(text: str, weight: float) -> str:
        if not weight:
            return text
        return _painted(text, weight > 0) if colour else f"[{'+' if weight > 0 else '-'}{text}]"

    runs = itertools.groupby(_marked(pieces), key=lambda piece: (piece[1] > 0) - (piece[1] < 0))
    line = f"{printable(name)}: " + "".join(
        mark(printable("".join(t for t, _ in run)), sign) for sign, run in runs
    )
    return line if colour else wrapped(line, later="  ")


def as_html(charts: Sequence[tuple[str, Chart]], footer: Sequence[str]) -> str:
    """Each chart under its title, then some closing lines."""
    from naively.render.html import notebook_html

    return notebook_html(
        "charts.html", charts=charts, footer=footer, colours=_CSS, marked=_marked, shortened=shortened
    )
