"""A tuned model's imputer as data for `marginal.js`, which averages over what the form does not give."""

import base64
from collections.abc import Callable
from typing import Any

import numpy as np

from naively.arrays import Array
from naively.model.marginal import MOST_EVIDENCE, MarginalScorer
from naively.tables.axes import Axis, CategoryAxis
from naively.tuning.imputer import PICK_OFFSET, Imputer
from naively.tuning.mixture import DRAWS

MOST_BYTES = 2_000_000
UNSEEN = -1

Json = dict[str, Any]


def packed(values: Array, dtype: str = "<f8") -> str:
    return base64.b64encode(np.asarray(values, dtype).tobytes()).decode()


def telling_blanks(imputer: Imputer) -> list[int]:
    """The columns where a cell that is known to be blank gets another answer than one that is not given."""
    return list(imputer.columns[imputer.blank_is_evidence & ~imputer.mixture.omitted].tolist())


def mixture_bytes(imputer: Imputer) -> float:
    """About as many as its draws take in the page; 0 if they are too many, and are left out."""
    numbers, slots = len(imputer.mixture.numbers), sum(axis.size + 2 for axis in imputer.axes)
    a_component = 8 * (slots + numbers) + DRAWS * len(imputer.axes)
    size = 4 / 3 * (len(imputer.components.classes) * a_component + 8 * numbers * (numbers + 120))
    return size * (size <= MOST_BYTES)


def mixture_data(
    scorer: MarginalScorer,
    fields: dict[int, int],
    choices: dict[int, list[str]],
    number_of: Callable[[Axis], int],
) -> Json:
    """`fields` has each column's place in the form, and `number_of` gives an axis's among the form's axes."""
    imputer, columns, fits = scorer.imputer, [], mixture_bytes(scorer.imputer) > 0
    knots, numbers = imputer.mixture.knots, imputer.mixture.numbers.tolist()
    for place, axis in enumerate(imputer.axes):
        column: Json = {
            "field": fields.get(axis.column),
            "drawn": bool(scorer.drawn[place]),
            "blankTells": bool(imputer.blank_is_evidence[place]),
            "omitted": bool(imputer.mixture.omitted[place]),
            "unheeded": bool(imputer.unheeded[place]),
        }
        columns.append(column)
        if not fits:
            continue
        column["slots"] = packed(imputer.drawn_slots[place], "u1")
        if axis.column in fields:
            listed = {key: choice for choice, key in enumerate(choices.get(axis.column, []))}
            values = (
                [listed.get(key, UNSEEN) for key in axis.keys] if isinstance(axis, CategoryAxis) else [0, 1]
            )
            column |= {"axis": number_of(axis), "values": [*values, None, UNSEEN]}
            column["shares"] = packed(imputer.log_shares[place])
        if place in numbers:
            scales = knots.values, knots.tied_scores, knots.scores
            column["knots"] = packed(np.array([scale[numbers.index(place)] for scale in scales]))
    if not fits:
        return {"columns": columns}
    return {
        "columns": columns,
        "classes": imputer.components.classes.tolist(),
        "weights": packed(imputer.log_weights - np.vecdot(imputer.pulls, imputer.components.means) / 2),
        **{
            name: packed(getattr(imputer, name)) if numbers else ""
            for name in ("precision", "pulls", "noise")
        },
        "draws": DRAWS,
        "offset": PICK_OFFSET,
        "most": MOST_EVIDENCE,
    }
