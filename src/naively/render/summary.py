"""A model's summary as tables: what `train` and `show` print, from the plain values of `describe`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from naively.data.cell_parser import from_days
from naively.render.document import Block, DisplayTable, Document, Lines, shortened, write
from naively.render.numbers import counted, exact

MOST_ROWS = 40
MOST_VALUES = 15
MOST_CLASSES_ACROSS = 8

Facts: TypeAlias = Mapping[str, Any]


def short_summary(facts: Facts) -> Document:
    """What was learned, and what each column was taken for."""
    return write([_headline(facts), _columns(facts["columns"]), *_notes(facts)], inset=False)


def full_summary(facts: Facts, whole: bool) -> Document:
    """With `whole`, the facts are those of some columns only, and their tables are not cut short."""
    blocks: list[Block] = [_headline(facts)]
    if not whole:
        blocks += [_classes(facts), _columns(facts["columns"])]
    blocks += [*_terms(facts["terms"]), *_notes(facts)]
    described = [column for column in facts["columns"] if whole or "table" in column or "words" in column]
    tables = [*described[: None if whole else MOST_ROWS], *facts.get("scores", ())]
    names = {name: place for place, name in enumerate(dict.fromkeys(table["name"] for table in tables))}
    tables.sort(key=lambda table: names[table["name"]])
    blocks += [_column_table(table, facts["classes"], whole) for table in tables]
    if not whole and facts["tuned"] and any("table" in column for column in described):
        own = "These tables are the counts' own. To see what tuning makes of a column, name it (--column)."
        blocks.append(Lines([own]))
    if not whole and len(described) > MOST_ROWS:
        blocks.append("The other columns' tables are left out. Ask for one by name (--column).")
    return write(blocks, inset=False)


def _more(left: int, what: str) -> list[str]:
    return [f"... and {left:,} more {what}"] if left > 0 else []


def _headline(facts: Facts) -> Lines:
    of = f' of "{facts["target"]}"' if facts["target"] else ""
    size = f"{counted(facts['rows'], 'row')}, {counted(len(facts['classes']), 'class', 'classes')}"
    return Lines([f"A {'tuned' if facts['tuned'] else 'plain'} model{of}: {size}."])


def _notes(facts: Facts) -> list[Block]:
    return [Lines([f"Note: {note}" for note in facts["notes"]])] if facts["notes"] else []


def _classes(facts: Facts) -> DisplayTable:
    classes = list(facts["classes"].items())
    if len(classes) > MOST_ROWS:
        classes.sort(key=lambda item: -item[1])
    rows = [
        [shortened(label), exact(count), f"{facts['priors'][label]:.3f}"]
        for label, count in classes[:MOST_ROWS]
    ]
    footer = _more(len(classes) - MOST_ROWS, "classes (--json)")
    return DisplayTable([["Class", "Rows", "Prior"], *rows], footer=footer)


def _columns(columns: Sequence[Facts]) -> DisplayTable:
    """Of a wide table, the columns that carry no evidence are listed first, and the rest are summed up."""
    listed = len(columns) if len(columns) <= MOST_ROWS else MOST_ROWS // 2
    order = sorted(range(len(columns)), key=lambda j: columns[j]["used"])
    shown, hidden = ([columns[j] for j in sorted(part)] for part in (order[:listed], order[listed:]))
    rows = [
        [
            shortened(c["name"]),
            c["kind"],
            c["shape"],
            exact(c["missing"]) if c["missing"] else "",
            c["reason"],
        ]
        for c in shown
    ]
    rest = Counter[str]()
    for column in hidden:
        rest[f"{column['shape']} ({column['reason']})"] += column.get("count", 1)
    summed = "columns: " + ", ".join(f"{count:,} {what}" for what, count in rest.most_common())
    header = ["Column", "Kind", "Family", "Missing", "Why"]
    return DisplayTable([header, *rows], 3, 1, footer=_more(rest.total(), summed))


def _terms(terms: Sequence[Facts]) -> list[Block]:
    def importance(share: float | None) -> list[str]:
        return ["", ""] if share is None else [f"{share:.1%}", "#" * round(30 * share)]

    rows = [
        [shortened(term["name"], 80), term["shape"], f"{term['weight']:.2f}", *importance(term["importance"])]
        for term in terms[:MOST_ROWS]
    ]
    header = ["Term", "Shape", "Weight", "Importance", ""]
    return (
        [DisplayTable([header, *rows], 2, 2, footer=_more(len(terms) - MOST_ROWS, "terms (--json)"))]
        if rows
        else []
    )


def _column_table(column: Facts, classes: Mapping[str, float], whole: bool) -> Block:
    name = column["name"]
    if "words" in column:
        words = list(column["words"].items())
        rows = [
            [shortened(label), ", ".join(found)] for label, found in words[: None if whole else MOST_ROWS]
        ]
        footer = _more(len(words) - len(rows), "classes (--column)")
        return DisplayTable(rows, 2, caption=f"{name}: the most telling words", footer=footer, header=False)
    if "table" not in column:
        return Lines([f"{name}: {column['reason']}"])
    table = column["table"]
    values, labels = list(table), list(classes)
    if not whole and len(values) > MOST_VALUES:
        values.sort(key=lambda value: -sum(table[value][label] * n for label, n in classes.items()))
        values = values[:MOST_VALUES]
    if not whole and len(labels) > MOST_CLASSES_ACROSS:
        labels = sorted(labels, key=lambda label: -classes[label])[:MOST_CLASSES_ACROSS]
    rows = [
        [shortened(value), *(_figure(column, value, table[value][label]) for label in labels)]
        for value in values
    ]
    footer = [
        *_more(len(table) - len(values), "values (--column)"),
        *_more(len(classes) - len(labels), "classes (--column)"),
    ]
    header = ["", *(shortened(label, 20) for label in labels)]
    if "rows" in column:
        header += [f"rows of {label}" for label in header[1:]]
        rows = [[*row, *map(exact, column["rows"][x].values())] for row, x in zip(rows, values, strict=True)]
    return DisplayTable([header, *rows], caption=f"{name}: {column['caption']}", footer=footer)


def _figure(column: Facts, name: str, value: float) -> str:
    if "kind" not in column:
        return f"{value:+.3f}"
    if column["caption"].startswith("P("):
        return f"{value:.3f}" if value >= 0.001 or value == 0 else f"{value:.0e}"
    if column["kind"] == "date":
        return f"{value:,.1f} days" if name == "deviation" else from_days(value).date().isoformat()
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"
