"""From probabilities to answers: the prediction, its confidence, costs, unsure, the top classes and reasons.

Python, the command line and clusters all answer through a `Predictor`, so they give the same columns.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from naively.arrays import Array, Flags, Floats, Ints
from naively.data.keys import key_of, suggestion, twin_among
from naively.data.rows import Rows
from naively.errors import SettingError, quoted
from naively.model.labels import ClassList
from naively.model.scorer import Scorer

UNSURE = -1

Reasons: TypeAlias = Sequence[Sequence[str | None]]
"""A column for each rank, with a cell for each row."""

_COST_FORMS = (
    'Pass {"yes": 5} if missing a true "yes" costs 5, {("yes", "no"): 5} for one kind of mistake '
    "(true class, answer), or a matrix with a row for each true class."
)


@dataclass(frozen=True)
class Answers:
    """The answers to a batch of rows. Classes are positions in `classes`, declared ones included."""

    classes: ClassList
    probabilities: Floats
    chosen: Ints
    """Each row's class of least expected cost; without costs, its most probable class."""
    decided: Ints
    """The same, or `UNSURE`."""
    reasons: Reasons = ()
    novelty: Floats | None = None
    strange: Sequence[list[str]] = ()
    """With `novelty`, the strangest values of each novel row."""

    @property
    def confidence(self) -> Floats:
        """The probability of the chosen class."""
        confidence: Floats = self.probabilities[np.arange(len(self.chosen)), self.chosen]
        return confidence

    @property
    def predictions(self) -> Array:
        """Each row's label, or None where the model is unsure."""
        return np.array([*self.classes.given.tolist(), None], object).take(self.decided)

    def top(self, k: int) -> Ints:
        """Each row's `k` most probable classes, the likeliest first."""
        return np.argsort(-self.probabilities, 1, kind="stable")[:, :k]

    def columns(self, prediction: Any, names: Sequence[str], top: int = 0) -> dict[str, Any]:
        """The table of answers, given its first column in the caller's types and a name for each class.

        With `top`, so many of each row's likeliest classes take the place of the probabilities of all.
        """
        strange = ["; ".join(words) or None for words in self.strange]
        chances: dict[str, Any] = {}
        for rank, places in enumerate(self.top(top).T if top else (), 1):
            chances[f"top_{rank}"] = np.array(names, object)[places].tolist()
            chances[f"p_top_{rank}"] = self.probabilities[np.arange(len(places)), places]
        return {
            "prediction": prediction,
            "confidence": self.confidence,
            **({} if self.novelty is None else {"novelty": self.novelty, "strange": strange}),
            **(chances or {f"p_{name}": p for name, p in zip(names, self.probabilities.T, strict=True)}),
            **{f"reason_{rank}": column for rank, column in enumerate(self.reasons, 1)},
        }


@dataclass(frozen=True)
class Predictor:
    """A model's tables and classes at one moment. Any thread may use it while the model goes on learning."""

    scorer: Scorer
    classes: ClassList

    def answer(
        self,
        rows: Rows,
        costs: Floats | None = None,
        min_confidence: float | None = None,
        explain: Callable[[Rows, Ints], Reasons] | None = None,
    ) -> Answers:
        """`costs` is a `cost_matrix` of all the classes. `explain` gives the reasons for each row's chosen class."""
        if min_confidence is None:
            probabilities, informed = self.scorer.probabilities(rows), np.ones(len(rows), bool)
        else:
            probabilities, informed = self.scorer.probabilities_and_evidence(rows)
        probabilities = self.classes.widened(probabilities)
        chosen = decide(probabilities, informed, costs, None)
        decided = chosen if min_confidence is None else decide(probabilities, informed, costs, min_confidence)
        reasons = () if explain is None else explain(rows, self.classes.narrowed(chosen))
        return Answers(self.classes, probabilities, chosen, decided, reasons)

    def no_answers(self, reasons: int = 0) -> Answers:
        """The answers to no rows, which still have every column."""
        none = np.zeros(0, np.intp)
        return Answers(self.classes, np.zeros((0, len(self.classes))), none, none, [[]] * reasons)


def decide(
    probabilities: Floats, informed: Flags, costs: Floats | None, min_confidence: float | None
) -> Ints:
    """Each row's class, or `UNSURE` if that class is less probable than `min_confidence`.

    A row that is not `informed` has only the prior to go on, and is unsure under any threshold.
    """
    chosen: Ints = probabilities.argmax(1) if costs is None else (probabilities @ costs).argmin(1)
    if min_confidence is None:
        return chosen
    check_confidence(min_confidence)
    sure = informed & (probabilities[np.arange(len(chosen)), chosen] >= min_confidence)
    return np.where(sure, chosen, UNSURE)


def check_confidence(least: object) -> None:
    if least is not None and not (isinstance(least, Real) and 0 <= float(least) <= 1):
        raise SettingError(f"The least confidence is {quoted(least)}. Pass a probability from 0 to 1.")


def cost_matrix(costs: Any, keys: list[str]) -> Floats | None:
    """`matrix[true, answer]`. A mistake that is not named costs 1, and a right answer 0."""
    if costs is None:
        return None
    matrix: Floats = 1 - np.eye(len(keys))
    costs = _by_label(costs, keys)
    if isinstance(costs, Mapping):
        entries = [
            entry
            for name, cost in costs.items()
            for entry in (
                [((name, k), c) for k, c in cost.items()] if isinstance(cost, Mapping) else [(name, cost)]
            )
        ]
        # A cost for one kind of mistake overrides that for its whole class, in any order.
        for name, cost in sorted(entries, key=lambda entry: isinstance(entry[0], tuple)):
            if not isinstance(cost, Real) or (isinstance(name, tuple) and len(name) != 2):
                raise SettingError(f"The cost {quoted(cost)} of {quoted(name)} makes no sense. {_COST_FORMS}")
            if isinstance(name, tuple):
                matrix[_class_of(name[0], keys), _class_of(name[1], keys)] = cost
            else:
                true = _class_of(name, keys)
                matrix[true, np.arange(len(keys)) != true] = cost
    else:
        try:
            matrix = np.array(costs, np.float64)
        except (TypeError, ValueError):
            matrix = np.zeros(0)
        if matrix.shape != (len(keys), len(keys)):
            raise SettingError(f"costs does not fit the model's {len(keys)} classes. {_COST_FORMS}")
    if not np.isfinite(matrix).all():
        raise SettingError("A cost is infinite or NaN. Give each a finite number.")
    return matrix


def _by_label(costs: Any, keys: list[str]) -> Any:
    """A series or frame that names the classes is read by those names, and not by position."""
    if hasattr(costs, "iloc"):
        if costs.ndim == 1:
            return costs.to_dict()
        counted = [list(axis) == list(range(len(axis))) for axis in costs.axes]
        if not any(counted):
            return costs.to_dict("index")
        names = [list(axis) for axis, plain in zip(costs.axes, counted, strict=True) if not plain]
    else:
        names = [list(costs.columns)] if hasattr(costs, "columns") else []
    for named in ([key_of(name) or "" for name in axis] for axis in names):
        if named != keys and set(named) == set(keys):
            raise SettingError(f"costs lists the classes in another order than the model's. {_COST_FORMS}")
    return costs


def _class_of(label: object, keys: list[str]) -> int:
    key = twin_among(key_of(label) or "", keys)
    if key not in keys:
        hint = suggestion(key, keys, "classes")
        raise SettingError(f"A cost is set for {quoted(label)}, but the model has no such class. {hint}")
    return keys.index(key)
