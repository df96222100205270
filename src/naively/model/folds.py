"""Cross-validation of rows in memory: each fold's model is tuned and counted without that fold."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from naively.arrays import Floats, Ints
from naively.data.labels import Labelled
from naively.data.rows import Rows
from naively.model.dataset import Examples
from naively.model.model import Model
from naively.model.trainer import Trainer
from naively.settings import Settings
from naively.stats.base import take_classes
from naively.tuning.splitter import deal_folds
from naively.tuning.term import FOLDS


def without_priors(settings: Settings) -> Settings:
    """Priors and class weights tilt answers on purpose, so they have no say in judging labelled rows."""
    return replace(settings, priors=None, class_weight=None)


def fold_models(settings: Settings, rows: Rows, labelled: Labelled) -> Iterator[tuple[Model, Ints]]:
    """Each model, with the positions of the rows that it never saw."""
    dealt = deal_folds(labelled.classes.codes, FOLDS, settings.random_state, labelled.groups)
    for fold in np.unique(dealt) if dealt.min() < dealt.max() else ():
        model, others = Model(without_priors(settings), rows.schema), np.flatnonzero(dealt != fold)
        Trainer(Examples.of(rows.take(others), labelled.take(others))).learn(model)
        yield model, np.flatnonzero(dealt == fold)


def log_probabilities(model: Model, rows: Rows, keys: list[str], least: float = -30.0) -> Floats:
    """For these classes, of which the model may lack some. None is below `least`."""
    places = {key: place for place, key in enumerate(model.counts.keys)}
    order = np.array([places.get(key, -1) for key in keys])
    return take_classes(np.maximum(model.scorer.log_probabilities(rows).T - least, 0), order).T + least
