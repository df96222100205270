"""A model of tags and its evaluation as tables, from the plain values that `--json` prints."""

from collections.abc import Mapping
from typing import Any

from naively.render.document import Block, DisplayTable, Document, Lines, shortened, write
from naively.render.numbers import counted
from naively.render.scores import WIDEST_LABEL, amount, decimal, percent

MOST_TAGS = 50


def tag_score_blocks(scores: Mapping[str, Any], most: int = MOST_TAGS) -> list[DisplayTable]:
    headline = [
        ["Micro F1", percent(scores["micro_f1"]), "every tag of every row counts alike"],
        ["Macro F1", percent(scores["macro_f1"]), "every tag counts alike, however rare"],
        ["Precision", percent(scores["precision"]), "of the tags given, those that are right"],
        ["Recall", percent(scores["recall"]), "of the right tags, those that are given"],
        ["Exact match", percent(scores["exact_match"]), "rows with all their tags and no other"],
        *(
            [f"Precision at {k}", percent(share), f"of each row's likeliest {counted(k, 'tag')}"]
            for k, share in scores["precision_at"].items()
        ),
        ["Log loss", decimal(scores["log_loss"]), "for one tag of one row; lower is better"],
    ]
    lines = [
        [shortened(tag, WIDEST_LABEL), amount(own["rows"]), amount(own["given"])]
        + [percent(own[name]) for name in ("precision", "recall", "f1")]
        for tag, own in _commonest(scores["tags"], most)
    ]
    table = [["tag", "rows", "given", "precision", "recall", "F1"], *lines]
    return [
        DisplayTable(headline, 1, 1, header=False),
        DisplayTable(table, caption=_cut(scores["tags"], most)),
    ]


def tag_score_listing(scores: Mapping[str, Any]) -> Document:
    return write(tag_score_blocks(scores), inset=False)


def tag_model_blocks(facts: Mapping[str, Any], most: int = MOST_TAGS) -> list[Block]:
    tags, rows = facts["tags"], facts["rows"]
    each = sum(own["rows"] for own in tags.values()) / (rows or 1)
    headline = (
        f"A {facts['mode']} model of {counted(len(tags), 'tag')}, from {counted(rows, 'row')} "
        f"with {each:.2f} tags each on average."
    )
    words = any(own["words"] for own in tags.values())
    table = [["tag", "rows", "share", "threshold", "telling words" * words]] + [
        [
            *(shortened(tag, WIDEST_LABEL), amount(own["rows"]), percent(own["rows"] / (rows or 1))),
            *(decimal(own["threshold"]), shortened(", ".join(own["words"]))),
        ]
        for tag, own in _commonest(tags, most)
    ]
    columns = [["column", "kind", "family", "why"]] + [
        [shortened(column["name"], WIDEST_LABEL), column["kind"], column["family"], column["reason"]]
        for column in facts["columns"][:most]
    ]
    some = f"The first {most:,} of {len(facts['columns']):,} columns" * (len(facts["columns"]) > most)
    return [
        headline,
        DisplayTable([line[: 4 + words] for line in table], 1, 3, _cut(tags, most)),
        DisplayTable(columns, 4, caption=some),
        *[Lines(facts["notes"])] * bool(facts["notes"]),
    ]


def _commonest(tags: Mapping[str, Any], most: int) -> list[tuple[str, Any]]:
    return sorted(tags.items(), key=lambda item: -item[1]["rows"])[:most]


def _cut(tags: Mapping[str, Any], most: int) -> str:
    return f"The commonest {most:,} of {len(tags):,} tags (--json has all)" * (len(tags) > most)
