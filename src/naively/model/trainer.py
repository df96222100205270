"""The steps of training: sample -> schema -> draw -> tune -> count.

`fit`, `partial_fit`, the commands, cross-validation, Dask and Spark all take them here, and differ only
in their `Dataset`. Rows are counted apart from the model and then added to it in one step, so a dataset
that is refused changes nothing.
"""

from dataclasses import replace

import numpy as np

from naively.data.inference import SAMPLE_ROWS
from naively.data.labels import Labelled
from naively.data.tags import EVERY_ROW, USE_TAGS, Tagged, joined_label
from naively.errors import quoted, warn
from naively.model.batch_counts import count_rows
from naively.model.calibration import FEWEST_ROWS, Reserve
from naively.model.dataset import Dataset, Examples
from naively.model.labels import typed_labels
from naively.model.model import Model
from naively.model.novelty import calibrated
from naively.settings import Settings
from naively.stats.counts import Counts
from naively.tuning.staleness import named
from naively.tuning.tags.tune import tune_tags
from naively.tuning.tune import tune
from naively.tuning.tuning import Tuning

TUNING_ROWS, TUNING_CELLS = 300_000, 8_000_000
"""Tuning is offered so many rows of a narrow table. Of a wide one, or of text, it gets `SAMPLE_ROWS`."""
LARGEST_GROUP = 0.75
LATE_ROWS = 100
"""To tune late, a batch needs this many rows of a class, or half as many as the model holds of it."""
LATE_UNHEARD = 0.05
"""Classes that it has too few of may hold this share of the rows."""


class Trainer:
    """Trains models on one dataset.

    >>> model = Trainer(Examples(["hot", "cold"], ["tea", "juice"])).fit(Settings("plain"))
    >>> Trainer(Examples(["hot"], ["tea"])).learn(model)
    >>> model.counts.keys, model.counts.weight.tolist()
    (['juice', 'tea'], [1.0, 2.0])
    """

    def __init__(self, data: Dataset) -> None:
        self.data = data

    def fit(self, settings: Settings, more_to_come: bool = False) -> Model:
        """A new model of all the rows. With `more_to_come`, the settings may name classes that they lack."""
        sample = self.data.sample()
        model = self.new_model(sample, settings)
        reserve, sample = _reserve(model, sample), self.draw(model, sample)
        tuning, counts = self._tune(model, sample)
        # The pass over all the rows needs the memory more.
        del sample
        self._add(model, tuning, counts)
        model.calibration = reserve
        if model.unheard:
            warn(
                f"There are too few rows to choose bins on, so {named(model.schema, np.array(model.unheard))} "
                "will give no evidence until the model is tuned. Train on more rows."
            )
        if not settings.multi_label and (joined := joined_label(model.counts.keys)):
            warn(
                f"The label {quoted(joined)} looks like several tags, but is taken for one class. {USE_TAGS}"
            )
        if not more_to_come:
            settings.check_class_weight(model.counts.keys)
        return model

    def fit_like(self, other: Model) -> Model:
        """A new model of all the rows with another's schema, settings and tuning, so that the two merge exactly."""
        model = other.empty_like()
        model.add(self.data.count(model), shared=False)
        model.calibration = calibrated(other)
        self._type_labels(model, typed=_has_typed_labels(other))
        return model

    def start(self, settings: Settings, sample: Examples, drawn: Examples) -> Model:
        """A model with a sample's schema, the drawn rows' tuning, and no rows yet. Each fold starts so."""
        model = self.new_model(sample, settings)
        model.tuning, _ = self._tune(model, drawn)
        return model

    def learn(self, model: Model) -> None:
        """Add the rows. A model in tuned mode that has no tuning yet tunes on them if they are enough."""
        was_stale, held = model.staleness(), model.counts.weight.sum()
        sample = self.data if isinstance(self.data, Examples) else None
        if model.awaits_tuning:
            # Rows that another thread counted meanwhile would lack the new tuning's statistics.
            with model.lock:
                sample = self.data.sample()
                self._add(model, *self._tune(model, self.draw(model, sample)))
        else:
            self._add(model)
        # A batch that doubles the model stands for it better than the earlier rows do.
        if sample is not None and (model.calibration is None or model.counts.weight.sum() >= 2 * held):
            model.calibration = _reserve(model, sample) or model.calibration
        if not was_stale and (stale := model.staleness()):
            warn(stale)

    def forget(self, model: Model) -> None:
        """Take the rows out, in one subtraction, which rounds less than one a batch."""
        counts = self.data.count(model)
        # The reserve may hold these very rows.
        calibrated(model)
        model.subtract(counts)

    def draw(self, model: Model, sample: Examples) -> Examples:
        """The rows to tune on. The uniform `sample` would hold too few of a rare class."""
        narrow = 0 if len(model.schema.columns_of("text")) else TUNING_CELLS // max(1, len(model.schema))
        most = max(SAMPLE_ROWS, min(narrow, TUNING_ROWS))
        with sample.locating():
            wanted = model.awaits_tuning and len(sample.classes()[0])
            return self.data.draw(sample, most, model.settings.random_state) if wanted else sample

    def new_model(self, sample: Examples, settings: Settings) -> Model:
        with sample.locating():
            return self.data.new_model(sample, settings)

    def _tune(self, model: Model, sample: Examples) -> tuple[Tuning | None, Counts | None]:
        """A tuning, if one is wanted and the rows allow it; and the dataset's counts, if they come cheaply."""
        if not model.awaits_tuning:
            return None, None
        with sample.locating():
            rows, labelled = sample.read(model)
            if not len(rows) or not _is_representative(labelled, model):
                return None, None
            rates = 1.0 if sample.rates is None else sample.rates.of_classes(sample.classes()[0].keys)
            if isinstance(labelled, Tagged):
                tuning, counted = tune_tags(rows, labelled, model.settings, not model.counts.keys)
            else:
                tuning, counted = tune(
                    rows, _with_enough_groups(labelled), model.settings, labelled.tally.weight / rates
                )
            if not self.data.is_all_in(sample):
                return tuning, None
            return tuning, count_rows(model.accumulators(tuning), rows, labelled, counted)

    def _add(self, model: Model, tuning: Tuning | None = None, counts: Counts | None = None) -> None:
        typed = self.data.labels_are_text and _has_typed_labels(model)
        model.add(counts or self.data.count(model, tuning), shared=False, tuning=tuning)
        self._type_labels(model, typed)

    def _type_labels(self, model: Model, typed: bool) -> None:
        if typed and self.data.labels_are_text:
            model.relabel(typed_labels(model.counts.labels))


def _reserve(model: Model, sample: Examples) -> Reserve | None:
    """A mail filter has cutoffs of its own, and a row with tags has no one class to be like."""
    with sample.locating():
        if model.metadata.mail or model.settings.multi_label or len(sample.classes()[0]) < FEWEST_ROWS:
            return None
        return Reserve.draw(*sample.read(model), model.settings.random_state)


def _with_enough_groups(labelled: Labelled) -> Labelled:
    """Tuning holds groups out, which shows nothing if one takes nearly every row, or each a whole class."""
    if (groups := labelled.groups) is None or len(labelled.keys) < 2:
        return labelled
    advice = "Check that the groups name what repeats, such as a customer."
    pairs = np.unique(groups.astype(np.int64) * len(labelled.keys) + labelled.classes.codes)
    if len(pairs) == len(labelled.keys) < len(labelled):
        warn(f"Each class lies within one group, so tuning has none to hold out, and ignores them. {advice}")
        return replace(labelled, groups=None)
    _, places, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if (share := sizes.max() / len(groups)) <= LARGEST_GROUP:
        return labelled
    warn(
        f"One group has {share:.0%} of the rows, too many to hold out, so tuning takes them singly. {advice}"
    )
    return replace(
        labelled, groups=np.where(places == sizes.argmax(), len(sizes) + np.arange(len(groups)), places)
    )


def _has_typed_labels(model: Model) -> bool:
    return not any(isinstance(label, str) and label != EVERY_ROW for label in model.counts.labels)


def _is_representative(labelled: Labelled, model: Model) -> bool:
    """A late tuning's bins and pairs hold none of the earlier rows, so the batch must stand for those too."""
    if len(model.schema.used) == len(model.schema.columns_of("text")):
        return True
    brought = dict(zip(labelled.keys, labelled.tally.weight.tolist(), strict=True))
    if isinstance(labelled, Tagged):
        brought = dict(zip(labelled.tag_keys, labelled.by_tag.weight.tolist(), strict=True))
    held, new = model.counts.weight, np.array([brought.get(key, 0) for key in model.counts.keys])
    unheard = held[new < np.minimum(held / 2, LATE_ROWS)].sum()
    return bool(unheard <= LATE_UNHEARD * (held.sum() + sum(brought.values())))
