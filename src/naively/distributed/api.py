"""The steps of fitting and predicting, which are the same on every engine."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from naively.arrays import Ints
from naively.data.alignment import match
from naively.data.inference import sample_positions
from naively.data.keys import listed, suggestion
from naively.data.rows import ABSENT
from naively.distributed.engine import Frame, frame_of
from naively.distributed.work import Counting, FrameColumns, Predicting, located
from naively.errors import CellError, DataError, ModelError, SettingError, quoted, warn
from naively.kernels.threads import limited
from naively.model.model import Model
from naively.settings import Settings
from naively.stats.tokens import TokenCounts
from naively.tuning.tune import SAMPLE_ROWS

if TYPE_CHECKING:
    from naively.estimators.bayes import NaiveBayes


def fit(
    frame: Any, target: str, *, weight: str | None = None, like: "NaiveBayes | None" = None, **options: Any
) -> "NaiveBayes":
    """Fit a `NaiveBayes(**options)` that predicts the column `target` of a Dask or Spark DataFrame.

    The other columns are the features, but for `weight`, which says how often each row occurs. With
    `like`, the columns, settings and tuning are that model's, and the two merge exactly.

    Only a sample of at most 50,000 rows, and the counts, come to this machine.
    """
    # Workers import this module too, and should not pay for scikit-learn.
    from naively.estimators.bayes import NaiveBayes

    if like is not None and options:
        raise SettingError(f"With like, every setting comes from that model. Leave out {listed(options)}.")
    estimator, whole = NaiveBayes(**options), frame_of(frame)
    target, weight = whole.resolve(target), whole.resolve(weight)
    settings, own = estimator._settings(), [target] if weight is None else [target, weight]
    _require_columns(whole, own)
    layout = FrameColumns([name for name in whole.columns if name not in own], target, weight)
    rows = whole.select([*layout.features, *dict.fromkeys(own)], weight)
    with limited(estimator.n_jobs):
        model = _start(rows, layout, settings) if like is None else _model_of(like).empty_like()
    _features(layout.features, model)
    counting = Counting(model.empty_like(), layout)
    model.add(counting.total(rows.count(counting)), shared=False)
    if not model.counts.keys:
        raise DataError("There are no rows to learn from. Check the frame, and any weights.")
    if any(isinstance(found, TokenCounts) and found.pruned for found in model.counts.statistics.values()):
        warn(
            "The rarest tokens were dropped at the vocabulary limit. To keep them all, raise vocabulary_limit."
        )
    if like is None:
        model.target = target if isinstance(target, str) else None
        model.mark_tuned()
    return NaiveBayes._of(model, estimator.n_jobs)


def predict(model: "NaiveBayes", frame: Any, *, keep: str | Sequence[str] = ()) -> Any:
    """A lazy frame of the same engine: the columns in `keep`, `prediction`, `confidence` and each `p_<label>`.

    It answers as the model does now, whatever the model learns before the frame is computed.
    """
    whole, fixed = frame_of(frame), _model_of(model).copy()
    if not fixed.counts.keys:
        raise ModelError("The model holds no rows, so it cannot answer. Let it learn some first.")
    kept = list(dict.fromkeys(map(whole.resolve, [keep] if isinstance(keep, str) else keep)))
    _require_columns(whole, kept)
    predicting = Predicting(fixed, _features(whole.columns, fixed))
    if clashing := [name for name in predicting.blank() if name in kept]:
        raise SettingError(
            f"The answers have a column {listed(clashing)} of their own. Rename yours to keep it."
        )
    return whole.select(list(dict.fromkeys([*kept, *predicting.features]))).predict(predicting, kept)


def _start(frame: Frame, layout: FrameColumns, settings: Settings) -> Model:
    """Start from the very rows that one machine would look at, so as to come to the same model."""

    def choose(lengths: list[int]) -> list[Ints] | None:
        if sum(lengths) <= SAMPLE_ROWS:
            return None
        positions = sample_positions(sum(lengths), settings.random_state if settings.mode == "tuned" else 0)
        ends = np.cumsum(lengths)
        parts = np.split(positions, np.searchsorted(positions, ends[:-1]))
        return [part - start for part, start in zip(parts, ends - lengths, strict=True)]

    try:
        return Model.start(*layout.split(frame.sample(choose)), settings)
    except CellError as error:
        raise located(error, "A row") from None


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
