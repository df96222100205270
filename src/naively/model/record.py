"""A model as a record of plain values and arrays, and back. Files and pickles both hold this."""

import copyreg
import math
from collections.abc import Sequence
from typing import Any

from naively.data.keys import key_of
from naively.data.schema import IGNORE, Schema
from naively.data.tags import EVERY_ROW, FORMS
from naively.families.family import Accumulator, known_families
from naively.model.calibration import NoveltyCalibration
from naively.model.metadata import Metadata
from naively.model.model import Model
from naively.model.novelty import calibrated
from naively.model.soft_counts import SoftCounts
from naively.settings import Settings
from naively.stats.counts import Counts, label_order
from naively.stats.records import Record, amount_in, require, value_in
from naively.stats.tally import Tally
from naively.tuning.tags.tuning import TagTuning
from naively.tuning.tuning import Tuning


def to_record(model: Model) -> Record:
    return {
        "target": model.target,
        "settings": model.settings.to_record(),
        "schema": model.schema.to_record(),
        **_counts_record(model.counts),
        **(
            {"unlabelled": vars(soft) | {"counts": _counts_record(soft.counts)}}
            if (soft := model.soft)
            else {}
        ),
        "tuning": model.tuning and model.tuning.to_record(),
        "tuned_on": model.tuned_on,
        "attachments": model.metadata.to_record(),
        "novelty": (calibration := calibrated(model)) and calibration.to_record(),
    }


def _counts_record(counts: Counts) -> Record:
    return {
        "labels": counts.labels,
        "classes": counts.tally.to_record(),
        "statistics": {key: counts.statistics[key].to_record() for key in sorted(counts.statistics)},
    }


def from_record(record: Record) -> Model:
    """Raises `DamagedError`, or an error of lookup or type, for a record that no model could have made."""
    settings, schema = Settings.from_record(record["settings"]), Schema.from_record(record["schema"])
    for spec in schema.specs:
        require(spec.family in known_families(), "it uses a family that this release does not have")
        require(spec.kind in known_families()[spec.family].kinds, "a column's kind does not suit its family")
        require(spec.family != "text" or spec.text is not None, "a text column has no options")
    kind = TagTuning if settings.multi_label else Tuning
    tuning = None if record["tuning"] is None else kind.from_record(record["tuning"], schema)
    require(tuning is None or settings.mode == "tuned", "a plain model has a tuning")
    model = Model(settings, schema, tuning)
    model.target = None if record["target"] is None else value_in(record, "target", str)
    model.tuned_on = {key: float(weight) for key, weight in value_in(record, "tuned_on", dict).items()}
    model.metadata = Metadata.from_record(value_in(record, "attachments", dict))
    if record.get("novelty") is not None:
        model.calibration = NoveltyCalibration.from_record(value_in(record, "novelty", dict), schema)
    model.counts = _counts(record, model.accumulators())
    if model.counts.keys:
        model.settings.prior_of(model.counts.keys, model.counts.weight)
    if record.get("unlabelled") is not None:
        model.soft = _soft(value_in(record, "unlabelled", dict), model)
    if settings.multi_label:
        keys, held = model.counts.keys, model.counts.tally.exact
        require(not keys or held[keys.index(EVERY_ROW)] == held.max(), "a tag has more rows than the model")
        require(model.metadata.tag_form in (None, *FORMS), "its tags are in no known form")
    return model


def _soft(record: Record, model: Model) -> SoftCounts:
    counts = _counts(record["counts"], [family for family in model.families if family.name != IGNORE])
    figures = (amount_in(record, name) for name in ("weight", "calibration", "typical", "trust", "discount"))
    soft = SoftCounts(counts, amount_in(record, "rows", math.inf), *figures)
    require(soft.calibration > 0 and soft.typical > 0, "the weights of its unlabelled rows are out of range")
    return soft


def _counts(record: Record, accumulators: Sequence[Accumulator[Any]]) -> Counts:
    labels = value_in(record, "labels", list)
    if not labels:
        return Counts.empty()
    require(
        all(isinstance(x, str | int) or (isinstance(x, float) and math.isfinite(x)) for x in labels),
        "bad label",
    )
    keys = [key_of(label) or "" for label in labels]
    require(
        len(set(keys)) == len(keys) and labels == sorted(labels, key=label_order),
        "its labels are out of order",
    )
    tally = Tally.from_record(record["classes"], (len(labels),))
    require(tally.weight.all(), "a class has no rows")
    stored = value_in(record, "statistics", dict)
    statistics = {
        accumulator.key: accumulator.restore(stored[accumulator.key], len(labels))
        for accumulator in accumulators
    }
    return Counts(labels, keys, tally, statistics)


# A pickle is written after the lock is let go, so it is made from a copy that no thread is changing.
copyreg.pickle(Model, lambda model: (from_record, (to_record(model.copy()),)))
