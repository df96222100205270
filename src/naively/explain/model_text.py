"""A model's description as text: what `train` and `show` print, and `summary` returns."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from naively.data.cell_parser import from_days
from naively.errors import printable
from naively.explain.facts import description
from naively.explain.summary import column_summaries, notes, term_summaries
from naively.model.model import Model
from naively.render.document import padded, shortened, widest
from naively.render.numbers import counted, exact

MOST_ROWS = 40
MOST_VALUES = 15
MOST_CLASSES_ACROSS = 8


def overview(model: Model) -> str:
    """What was learned, and what each column was taken for."""
    counts = model.counts
    columns = [vars(column) for column in column_summaries(model)]
    remarks = notes(model, term_summaries(model) if len(columns) <= 1_000 else [])
    head = _headline(
        model.target,
        float(counts.weight.sum()),
        len(counts.keys),
        model.settings.mode,
        model.tuning is not None,
    )
    return (
        "\n".join(
            [head, "", *_columns(columns), "", *(f"Note: {printable(note)}" for note in remarks)]
        ).rstrip()
        + "\n"
    )


def listing(model: Model, only: Sequence[str] | None = None) -> str:
    facts = description(model, only)
    parts = [
        [_headline(facts["target"], facts["rows"], len(facts["classes"]), facts["mode"], facts["tuned"])]
    ]
    if not only:
        parts += [_classes(facts), _columns(facts["columns"])]
    parts += [_terms(facts["terms"]), [f"Note: {printable(note)}" for note in facts["notes"]]]
    described = [column for column in facts["columns"] if only or "table" in column or "words" in column]
    parts += [
        _column_table(column, facts["classes"], whole=bool(only))
        for column in described[: None if only else MOST_ROWS]
    ]
    parts += [_column_table(scores, facts["classes"], whole=True) for scores in facts.get("scores", ())]
    if not only and facts["tuned"] and any("table" in column for column in described):
        parts.append(
            ["These tables are the counts' own. To see what tuning makes of a column, name it (--column)."]
        )
    if not only and len(described) > MOST_ROWS:
        parts.append(["The other columns' tables are left out. Ask for one by name (--column)."])
    return "\n\n".join("\n".join(part) for part in parts if part)


def aligned(rows: Sequence[Sequence[str]], sides: str) -> list[str]:
    """Rows of cells as lines. `sides` has < or > for each column; the last stands for any further ones."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [widest(column) for column in zip(*rows, strict=True)]
    right = [side == ">" for side in sides.ljust(len(widths), sides[-1])]
    return ["  ".join(map(padded, row, widths, right)).rstrip() for row in rows]


def _more(left: int, what: str) -> list[str]:
    return [f"... and {left:,} more {what}"] if left > 0 else []


def _headline(target: str | None, rows: float, classes: int, mode: str, tuned: bool) -> str:
    of = f' of "{printable(target)}"' if target else ""
    size = f"{counted(rows, 'row')}, {counted(classes, 'class', 'classes')}"
    if mode == "tuned" and not tuned:
        return f"A model{of}: {size}. It is in tuned mode, but not yet tuned."
    return f"A {mode} model{of}: {size}."


def _classes(facts: dict[str, Any]) -> list[str]:
    classes = list(facts["classes"].items())
    if len(classes) > MOST_ROWS:
        classes.sort(key=lambda item: -item[1])
    rows = [
        [shortened(label), exact(count), f"{facts['priors'][label]:.3f}"]
        for label, count in classes[:MOST_ROWS]
    ]
    return aligned([["Class", "Rows", "Prior"], *rows], "<>") + _more(
        len(classes) - MOST_ROWS, "classes (--json)"
    )


def _columns(columns: list[dict[str, Any]]) -> list[str]:
    """Of a wide table, the columns that carry no evidence are listed first, and the rest are summed up."""
    if len(columns) > MOST_ROWS:
        first = sorted(range(len(columns)), key=lambda j: columns[j]["used"])[: MOST_ROWS // 2]
        shown, hidden = (
            [columns[j] for j in sorted(first)],
            [c for j, c in enumerate(columns) if j not in first],
        )
    else:
        shown, hidden = columns, []
    rows = [
        [
            shortened(c["name"]),
            c["kind"],
            c["family"],
            exact(c["missing"]) if c["missing"] else "",
            c["reason"],
        ]
        for c in shown
    ]
    rest = Counter(f"{column['family']} ({column['reason']})" for column in hidden)
    summed = "columns: " + ", ".join(f"{count:,} {printable(what)}" for what, count in rest.most_common())
    return aligned([["Column", "Kind", "Family", "Missing", "Why"], *rows], "<<<><") + _more(
        len(hidden), summed
    )


def _terms(terms: list[dict[str, Any]]) -> list[str]:
    def importance(share: float | None) -> list[str]:
        return ["", ""] if share is None else [f"{share:.1%}", "#" * round(30 * share)]

    rows = [
        [
            shortened(term["name"], 80),
            term["shape"],
            f"{term['weight']:.2f}",
            *importance(term["importance"]),
        ]
        for term in terms[:MOST_ROWS]
    ]
    header = ["Term", "Shape", "Weight", "Importance", ""]
    return aligned([header, *rows], "<<>><") + _more(len(terms) - MOST_ROWS, "terms (--json)") if rows else []


def _column_table(column: dict[str, Any], classes: dict[str, float], whole: bool) -> list[str]:
    name = printable(column["name"])
    if "words" in column:
        words = list(column["words"].items())
        rows = [
            [shortened(label), ", ".join(found)] for label, found in words[: None if whole else MOST_ROWS]
        ]
        return [
            f"{name}: the most telling words",
            *aligned(rows, "<"),
            *_more(len(words) - len(rows), "classes (--column)"),
        ]
    if "table" not in column:
        return [f"{name}: {printable(column['reason'])}"]
    table = column["table"]
    values, labels = list(table), list(classes)
    if not whole and len(values) > MOST_VALUES:
        values = sorted(values, key=lambda value: -sum(table[value][c] * n for c, n in classes.items()))[
            :MOST_VALUES
        ]
    if not whole and len(labels) > MOST_CLASSES_ACROSS:
        labels = sorted(labels, key=lambda label: -classes[label])[:MOST_CLASSES_ACROSS]
    rows = [
        [shortened(value), *(_figure(column, value, table[value][label]) for label in labels)]
        for value in values
    ]
    return [
        f"{name}: {column['caption']}",
        *aligned([["", *(shortened(label, 20) for label in labels)], *rows], "<>"),
        *_more(len(table) - len(values), "values (--column)"),
        *_more(len(classes) - len(labels), "classes (--column)"),
    ]


def _figure(column: dict[str, Any], name: str, value: float) -> str:
    if "kind" not in column:
        return f"{value:+.3f}"
    if column["kind"] == "date":
        return f"{value:,.1f} days" if name == "deviation" else from_days(value).date().isoformat()
    if column["caption"].startswith("P("):
        return f"{value:.3f}" if value >= 0.001 or value == 0 else f"{value:.0e}"
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"
