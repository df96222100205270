"""A model as an ONNX graph in double precision, with one input a column."""

import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from naively.errors import ModelError, quoted
from naively.export.onnx_graph import GraphBuilder
from naively.export.onnx_marginal import MarginalWriter
from naively.export.onnx_tables import TableWriter
from naively.export.plan import (
    NO_MARKERS,
    ExportPlan,
    Markers,
    plain_labels,
)
from naively.model.scorer import Scorer

MOST_INPUTS = 100_000
MOST_NUMBERS = 100_000_000
"""A file of protocol buffers holds 2 GB."""


def to_onnx(scorer: Scorer, labels: Sequence[Any] | None = None, markers: Markers = NO_MARKERS) -> Any:
    plan = ExportPlan(scorer, "ONNX", labels, markers)
    plan.limit("inputs", len(plan.schema.used), MOST_INPUTS)
    plan.limit_numbers(MOST_NUMBERS)
    cells = {column: plan.schema.name(column) for column in plan.schema.used.tolist()}
    op = GraphBuilder(cells.values())
    writer = TableWriter(op, plan, _inputs(op, plan, cells))
    joint = writer.joint(writer.vetted_base())
    if plan.marginal:
        joint = MarginalWriter(writer, plan.marginal).joint(joint)
    _outputs(op, plan, joint)
    model = op.model()
    model.metadata_props.add(key="classes", value=json.dumps(plain_labels(plan.labels)))
    return model


def _inputs(op: GraphBuilder, plan: ExportPlan, names: dict[int, str]) -> dict[int, str]:
    """Declare the inputs, and return each column with NaN for its markers of missing numbers."""
    if not names:
        raise ModelError("The model ignores every column, so the graph would have no input. Train again.")
    cells = dict(names)
    for column, name in names.items():
        if not name or re.search("[\ud800-\udfff]", name):
            raise ModelError(f"{quoted(name)} cannot name an input. Rename the column, and train again.")
        kind = plan.schema.spec(column).kind
        op.input(name, object if kind == "category" else np.float64)
        for value in plan.markers.values if kind in ("number", "flag") else ():
            cells[column] = op("Where", op("Equal", cells[column], value), np.nan, cells[column])
    return cells


def _outputs(op: GraphBuilder, plan: ExportPlan, joint: str) -> None:
    impossible = op("Equal", op("ReduceMax", joint, [1]), -np.inf)
    joint = op("Where", impossible, plan.base, joint)
    probabilities = op.softmax(joint)
    if None in plan.places:
        places = [-1 if place is None else place for place in plan.places]
        probabilities = op("Gather", op("Pad", probabilities, [0, 0, 0, 1]), places, axis=1)
    names = plain_labels(plan.scored_labels)
    labels = np.array(names, object if isinstance(names[0], str) else None)
    op.output("prediction", op("Gather", labels, op("ArgMax", joint, axis=1, keepdims=0)), labels.dtype)
    op.output("probabilities", probabilities, np.float64, len(plan.labels))
