"""The steps of fitting and predicting, which are the same on every engine."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from naively.arrays import Ints
from naively.data.inference import SAMPLE_ROWS, sample_positions
from naively.data.keys import listed, suggestion
from naively.data.rows import ABSENT, match
from naively.data.sampling import ClassRates
from naively.distributed.engine import Frame
from naively.distributed.work import Counting, Drawing, FrameColumns, Predicting
from naively.errors import DataError, ModelError, SettingError, quoted, warn
from naively.kernels.threads import limited
from naively.model.answers import check_confidence, cost_matrix
from naively.model.dataset import Dataset, Examples
from naively.model.model import Model
from naively.model.trainer import Trainer
from naively.settings import Settings
from naively.stats.counts import Counts
from naively.stats.tokens import TokenCounts
from naively.tuning.tuning import Tuning

if TYPE_CHECKING:
    from naively.estimators.bayes import NaiveBayes


def fit(
    frame: Any,
    target: str,
    *,
    weight: str | None = None,
    group: str | None = None,
    like: "NaiveBayes | None" = None,
    **options: Any,
) -> "NaiveBayes":
    """Fit a `NaiveBayes(**options)` that predicts the column `target` of a Dask or Spark DataFrame.

    The other columns are the features, but for `weight`, which says how often each row occurs, and
    `group`, an id like the `groups` of `NaiveBayes.fit`. With `like`, the columns, settings and tuning are
    that model's, and the two merge exactly.

    Only samples, of up to about 300,000 rows, and the counts, come to this machine.

    >>> import dask.dataframe as dd
    >>> frame = dd.from_dict({"size": [0, 2, 4, 6], "kind": list("aabb")}, npartitions=2)
    >>> fit(frame, "kind", mode="plain").class_count_.tolist()
    [2.0, 2.0]
    """
    # Workers import this module too, and should not pay for scikit-learn.
    from naively.estimators.bayes import NaiveBayes

    if like is not None and options:
        raise SettingError(f"With like, every setting comes from that model. Leave out {listed(options)}.")
    estimator, whole = NaiveBayes(**options), frame_of(frame)
    target, weight, group = map(whole.resolve, (target, weight, group))
    settings, own = estimator._settings(), [target, *(name for name in (weight, group) if name is not None)]
    _require_columns(whole, own)
    layout = FrameColumns([name for name in whole.columns if name not in own], target, weight, group)
    rows = whole.select([*layout.features, *dict.fromkeys(own)], weight)
    trainer = Trainer(FrameDataset(rows, layout))
    with limited(estimator.n_jobs):
        model = trainer.fit(settings) if like is None else trainer.fit_like(_model_of(like))
    if not model.counts.keys:
        raise DataError("There are no rows to learn from. Check the frame, and any weights.")
    if any(isinstance(found, TokenCounts) and found.pruned for found in model.counts.statistics.values()):
        warn(
            "The rarest tokens were dropped at the vocabulary limit. To keep them all, raise vocabulary_limit."
        )
    return NaiveBayes._of(model, estimator.n_jobs)


def predict(
    model: "NaiveBayes",
    frame: Any,
    *,
    keep: str | Sequence[str] = (),
    costs: Any = None,
    min_confidence: float | None = None,
    reasons: int = 0,
) -> Any:
    """A lazy frame of the same engine: the columns in `keep`, `prediction`, `confidence` and each `p_<label>`.

    `costs` and `min_confidence` are those of `NaiveBayes.decide`; with a least confidence, predictions are
    text, and null where the model is unsure. `reasons` adds `reason_1` and so on, which argue for the class
    that was chosen. It answers as the model does now, whatever the model learns before the frame is computed.

    >>> import dask.dataframe as dd
    >>> frame = dd.from_dict({"size": [0, 2, 4, 6], "kind": list("aabb")}, npartitions=2)
    >>> predict(fit(frame, "kind", mode="plain"), frame).compute()["prediction"].tolist()
    ['a', 'a', 'b', 'b']
    """
    whole, fixed = frame_of(frame), _model_of(model).copy()
    if not fixed.counts.keys:
        raise ModelError("The model holds no rows, so it cannot answer. Let it learn some first.")
    kept = list(dict.fromkeys(map(whole.resolve, [keep] if isinstance(keep, str) else keep)))
    _require_columns(whole, kept)
    if not isinstance(reasons, Integral) or reasons < 0:
        raise SettingError(f"reasons is {quoted(reasons)}. Pass a whole number, 0 or more.")
    check_confidence(min_confidence)
    matrix = cost_matrix(costs, fixed.classes.keys)
    predicting = Predicting(fixed, _features(whole.columns, fixed), matrix, min_confidence, reasons)
    if clashing := [name for name in predicting.blank() if name in kept]:
        raise SettingError(
            f"The answers have a column {listed(clashing)} of their own. Rename yours to keep it."
        )
    return whole.select(list(dict.fromkeys([*kept, *predicting.features]))).predict(predicting, kept)


@dataclass
class FrameDataset(Dataset):
    """A distributed frame. Only the sample and the counts come to this machine."""

    frame: Frame
    layout: FrameColumns
    _lengths: list[int] = field(default_factory=list)

    def sample(self) -> Examples:
        """The very rows that one machine would look at, so as to come to the same model."""

        def choose(lengths: list[int]) -> list[Ints] | None:
            self._lengths = lengths
            if sum(lengths) <= SAMPLE_ROWS:
                return None
            positions = sample_positions(sum(lengths), 0)
            ends = np.cumsum(lengths)
            parts = np.split(positions, np.searchsorted(positions, ends[:-1]))
            return [part - start for part, start in zip(parts, ends - lengths, strict=True)]

        return self.layout.examples(self.frame.sample(choose), "A row")

    def draw(self, sample: Examples, most: int, seed: int) -> Examples:
        if sum(self._lengths) <= SAMPLE_ROWS:
            return sample
        rates = ClassRates.of(sample.classes()[0], sum(self._lengths), most, seed)
        drawing = Drawing(rates, self.layout, np.cumsum([0, *self._lengths]).tolist())
        drawn = self.layout.examples(self.frame.draw(drawing), "A row")
        drawn.rates = rates
        return drawn

    def new_model(self, sample: Examples, settings: Settings) -> Model:
        model = super().new_model(sample, settings)
        model.target = self.layout.target if isinstance(self.layout.target, str) else None
        return model

    def count(self, model: Model, tuning: Tuning | None = None) -> Counts:
        _features(self.layout.features, model)
        blank = model.empty_like()
        blank.tuning = tuning or model.tuning
        counting = Counting(blank, replace(self.layout, group=None))
        return counting.total(self.frame.count(counting))


def _model_of(estimator: Any) -> Model:
    from naively.estimators.bayes import NaiveBayes

    if not isinstance(estimator, NaiveBayes):
        raise ModelError(
            f"The model is a {type(estimator).__name__}. Pass a fitted NaiveBayes; naively.load opens a model file."
        )
    return estimator._fitted


def _require_columns(frame: Frame, names: list[Any]) -> None:
    if repeated := [name for name, count in Counter(frame.columns).items() if count > 1]:
        raise DataError(f"More than one column is called {listed(repeated)}. Give each its own name.")
    for name in names:
        if name not in frame.columns:
            hint = suggestion(str(name), map(str, frame.columns))
            raise DataError(f"The frame has no column {quoted(name)}. {hint}")


def _features(columns: list[Any], model: Model) -> list[Any]:
    """The columns that the model reads. One that is lacking is an error now, before any task runs."""
    sources = match({name: [] for name in columns}, model.schema).sources
    return columns if sources is None else [columns[source] for source in sources if source != ABSENT]


def frame_of(native: Any) -> Frame:
    """Columns are attributes of a frame too, so the methods are looked for on its type."""
    if hasattr(type(native), "mapInArrow"):
        from naively.distributed.spark import SparkFrame

        return SparkFrame(native)
    if hasattr(type(native), "to_delayed") and hasattr(type(native), "assign"):
        from naively.distributed.dask import DaskFrame

        return DaskFrame(native)
    raise DataError(
        f"The data is a {type(native).__name__} of {type(native).__module__.partition('.')[0]}, not a Dask or "
        "Spark SQL DataFrame.\nPass one of those, or use naively.NaiveBayes for data on one machine."
    )
