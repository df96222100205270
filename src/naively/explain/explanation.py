"""Why a model answers some rows as it does."""

from collections.abc import Iterator, Mapping
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from naively.arrays import Floats
from naively.caching import cached_property
from naively.data.keys import key_of, suggestion, twin_among
from naively.data.rows import Rows, match
from naively.data.texts import documents_of
from naively.errors import DataError, ModelError, SettingError, quoted
from naively.explain.phrases import target_name, term_name
from naively.explain.reasons import NEGLIGIBLE, UNKNOWN, UNKNOWN_NAME, Reasoner, rivals
from naively.explain.words import WordContributions, leads_of
from naively.families.worksheet import lead
from naively.model.answers import cost_matrix
from naively.model.model import Model
from naively.render import chart
from naively.tables.table import TermColumns
from naively.tables.text import TextTable

MOST_CELLS = 1 << 28
ROWS_SHOWN = 5
REASONS_SHOWN = 10


class Reason(NamedTuple):
    text: str
    """As a person would say it: "age 38 to 45"."""
    term: str
    """The column or the pair that it comes from."""
    strength: float
    """The natural logarithm of what it multiplies the odds by."""


def explain(model: Model, x: Any) -> "Explanation":
    """`x` is any input that can be predicted, or one row as a dict, a string or a pandas series."""
    rows, names = x, model.schema.given_names or []
    if isinstance(x, str) or (isinstance(x, Mapping) and not x):
        rows = [x]
    elif getattr(x, "ndim", 2) == 1 and hasattr(x, "iloc") and x.index.isin(names).any():
        rows = [x.to_dict()]
    return Explanation(model, match(rows, model.schema), x)


def class_position(keys: list[str], label: object) -> int:
    key = twin_among(key_of(label) or "", keys)
    if key not in keys:
        raise DataError(f"The model has no class {quoted(label)}. {suggestion(key, keys, 'classes')}")
    return keys.index(key)


def whole_number(name: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 0:
        raise SettingError(f"{name} is {quoted(value)}. Pass a whole number, 0 or more.")
    return int(value)


class Explanation:
    """`base + contributions.sum(1)` is each row's score, whose softmax is `probabilities`.

    Print it for ranked bars, or leave it as the last line of a notebook's cell.

    >>> from naively import NaiveBayes
    >>> model = NaiveBayes("plain").fit({"sky": ["sun", "sun", "rain"]}, ["go", "go", "stay"])
    >>> why = model.explain({"sky": "sun"})
    >>> why.terms, why.term_columns, why.contributions.shape
    (['sky'], [(0,)], (1, 1, 2))
    >>> bool((why.base + why.contributions.sum(1) == why.scores).all())
    True
    """

    def __init__(self, model: Model, rows: Rows, given: Any = None) -> None:
        self._model, self._rows, self._given, self._reasoner = model, rows, given, Reasoner(model)
        scorer = self._scorer = self._reasoner.scorer
        self._keys = list(model.counts.keys)
        self._prior_words = (
            "the prior" if np.allclose(np.exp(scorer.base), model.prior()) else "the prior, as tuned"
        )
        self.target = target_name(model)
        self.classes, self.base = scorer.labels.copy(), scorer.base.copy()
        self.scores, self.probabilities = scorer.joint(rows), scorer.probabilities(rows)

    def __len__(self) -> int:
        return len(self._rows)

    @cached_property
    def term_columns(self) -> list[TermColumns]:
        """The positions of each term's columns. The term of all that is not given lists none."""
        blocks = map(self._rows.take, self._reasoner.blocks(self._rows))
        incomplete = any(len(self._reasoner.not_given(block)[0]) for block in blocks)
        return [*self._reasoner.terms.columns, *[()] * incomplete]

    @cached_property
    def terms(self) -> list[str]:
        """The columns that carry evidence, then the pairs, and last "(not given)" if a row needs it."""
        return [term_name(self._scorer.schema, term) if term else UNKNOWN_NAME for term in self.term_columns]

    @cached_property
    def contributions(self) -> Floats:
        """Each term's exact share of the score, of shape (rows, terms, classes)."""
        shape = len(self), len(self.term_columns), len(self.base)
        if np.prod(shape, dtype=float) > MOST_CELLS and len(self) > 1:
            raise DataError(
                f"The contributions of {shape[0]:,} rows to {shape[1]:,} terms and {shape[2]:,} classes would "
                f"take {8e-9 * np.prod(shape, dtype=float):,.0f} GB.\n"
                "Explain fewer rows at a time, or use top_reasons or to_frame, which need no such array."
            )
        return self._reasoner.contributions(self._rows)

    def contest(self, row: int = 0, toward: Any = None, against: Any = None) -> tuple[int, int]:
        """The positions in `classes` of a row's answer and runner-up, or of the labels given.

        >>> from naively import NaiveBayes
        >>> model = NaiveBayes("plain").fit({"sky": ["sun", "sun", "rain"]}, ["go", "go", "stay"])
        >>> model.explain({"sky": "sun"}).contest(toward="stay")
        (1, 0)
        """
        row = self._place(row)
        first = (
            int(self.probabilities[row].argmax()) if toward is None else class_position(self._keys, toward)
        )
        second = None if against is None else class_position(self._keys, against)
        if second is None or (second == first and toward is None):
            rival = int(rivals(self.scores[row][None], np.array([first]))[0])
            return (first, rival) if second is None else (rival, second)
        return first, second

    def reasons(
        self, row: int = 0, n: int | None = None, toward: Any = None, against: Any = None
    ) -> list[Reason]:
        """What favours the answer over the runner-up, and with a negative strength what does not.

        The strongest come first. With the prior's log odds they sum to the log odds of the two classes.

        >>> from naively import NaiveBayes
        >>> model = NaiveBayes("plain").fit({"sky": ["sun", "sun", "rain"]}, ["go", "go", "stay"])
        >>> [(reason.text, round(reason.strength, 3)) for reason in model.explain({"sky": "sun"}).reasons()]
        [('sky is sun', 0.811)]
        """
        first, second = self.contest(row, toward, against)
        one, schema = self._one(row), self._scorer.schema
        leads = self._reasoner.leads(one, np.array([first]), np.array([second]))
        most = None if n is None else whole_number("n", n)
        leads = leads.take(np.argsort(-np.abs(leads.strengths), kind="stable")[:most])
        columns, terms = self._reasoner.terms.columns, leads.terms.tolist()
        names = [term_name(schema, columns[t]) if t >= 0 else UNKNOWN_NAME * (t == UNKNOWN) for t in terms]
        found = [*map(Reason, self._reasoner.phrases(one, leads), names, leads.strengths.tolist())]
        for table, words in self._words(one):
            found += [
                Reason(text + self._reasoner.place_of(table), schema.name(table.column), strength)
                for text, strength in leads_of(words.shares(), first, second)
                if abs(strength) > NEGLIGIBLE
            ]
        return sorted(found, key=lambda reason: -abs(reason.strength))[:most]

    def highlights(
        self, row: int = 0, toward: Any = None, against: Any = None
    ) -> dict[str, list[tuple[str, float]]]:
        """Each text of a row, cut into pieces, each with its strength for the answer.

        >>> from naively import NaiveBayes
        >>> model = NaiveBayes("plain").fit(["win a prize", "see you soon"], ["spam", "ham"])
        >>> [piece for piece, strength in model.explain("a big prize").highlights()["text"] if strength > 0]
        ['prize']
        """
        contest, name = self.contest(row, toward, against), self._scorer.schema.name
        return {
            name(table.column): words.pieces(*contest)
            for table, words in self._words(self._one(row))
            if words.text
        }

    def top_reasons(self, n: int = 3, costs: Any = None) -> Any:
        """A frame of each row's decision and the `n` strongest reasons for it, for any number of rows.

        With `costs`, as in `decide`, the decision is the class of least expected cost, and the reasons
        argue for that class even where another is likelier.

        >>> from naively import NaiveBayes
        >>> X = {"sky": ["sun", "sun", "rain"], "wind": ["low", "high", "high"]}
        >>> why = NaiveBayes("plain").fit(X, ["go", "go", "stay"]).explain({"sky": "sun", "wind": "high"})
        >>> why.top_reasons(1).rows(), why.top_reasons(1, costs={"stay": 5}).rows()
        ([('go', 'sky is sun')], [('stay', 'wind is high')])
        """
        matrix = cost_matrix(costs, self._keys)
        chosen = self.probabilities.argmax(1) if matrix is None else (self.probabilities @ matrix).argmin(1)
        columns = self._reasoner.top(self._rows, chosen, whole_number("n", n))
        named = {f"reason_{rank}": column for rank, column in enumerate(columns, 1)}
        return self._frame({"prediction": self.classes[chosen].tolist(), **named})

    def to_frame(self, n: int | None = None) -> Any:
        """A line for each row's prior and for each of its reasons, or for the `n` strongest.

        >>> from naively import NaiveBayes
        >>> model = NaiveBayes("plain").fit({"sky": ["sun", "sun", "rain"]}, ["go", "go", "stay"])
        >>> model.explain({"sky": "sun"}).to_frame()["reason"].to_list()
        ['the prior', 'sky is sun']
        """
        labels, lines = self.classes.tolist(), []
        for row in range(len(self)):
            first, second = self.contest(row)
            prior = Reason(self._prior_words, "", float(lead(self.base[first], self.base[second])))
            lines += [(row, labels[first], labels[second], r.term or None, r.text, r.strength)
                      for r in [prior, *self.reasons(row, n)]]  # fmt: skip
        names = ["row", "prediction", "runner_up", "term", "reason", "log_odds"]
        return self._frame({name: [line[place] for line in lines] for place, name in enumerate(names)})

    def steps(self, row: int = 0, markdown: bool = False) -> str:
        """The calculation for one row as a teacher would write it, in plain text or in Markdown.

        >>> from naively import NaiveBayes
        >>> model = NaiveBayes("plain").fit({"sky": ["sun", "sun", "rain"]}, ["go", "go", "stay"])
        >>> "go:   3/4 × 2/3 = 0.500" in model.explain({"sky": "sun"}).steps()
        True
        """
        from naively.explain.steps import working
        from naively.render.document import write

        with self._model.lock:
            if self._model.scorer is not self._scorer:
                raise ModelError("The model has changed since this explanation was made. Call explain again.")
            return write(working(self._model, self._reasoner, self._one(row)), markdown)

    def show(
        self,
        row: int = 0,
        n: int = REASONS_SHOWN,
        toward: Any = None,
        against: Any = None,
        colour: bool = False,
    ) -> str:
        """One row's `n` strongest reasons as bars of text, with ANSI colours if asked.

        >>> from naively import NaiveBayes
        >>> model = NaiveBayes("plain").fit({"sky": ["sun", "sun", "rain"]}, ["go", "go", "stay"])
        >>> print(model.explain({"sky": "sun"}).show().splitlines()[0])
        class is go (81.8%) rather than stay (18.2%)
        """
        return chart.as_text(self._chart(row, n, toward, against), colour)

    def __repr__(self) -> str:
        shown = [self.show(row) for row in range(min(len(self), ROWS_SHOWN))]
        if len(self) != 1:
            shown = [f"Row {row}: {text}" for row, text in enumerate(shown)]
        return "\n\n".join([*shown, *self._more()])

    def _repr_html_(self) -> str:
        charts = [self._chart(row, REASONS_SHOWN) for row in range(min(len(self), ROWS_SHOWN))]
        titles = [f"Row {row}: " * (len(self) != 1) + one.title for row, one in enumerate(charts)]
        return chart.as_html([*zip(titles, charts, strict=True)], self._more())

    def _more(self) -> list[str]:
        if len(self) > ROWS_SHOWN:
            return [
                f"These are {ROWS_SHOWN} of {len(self):,} rows. For the others: show(row), top_reasons()."
            ]
        return [] if len(self) else ["There are no rows to explain."]

    def _chart(self, row: int, n: int, toward: Any = None, against: Any = None) -> chart.Chart:
        first, second = self.contest(row, toward, against)
        reasons, n = self.reasons(row, None, toward, against), whole_number("n", n)
        pairs = {
            term_name(self._scorer.schema, term) for term in self._reasoner.terms.columns if len(term) > 1
        }
        return chart.Chart(
            self.target,
            (self._keys[first], self._keys[second]),
            (float(self.probabilities[row, first]), float(self.probabilities[row, second])),
            (self._prior_words, float(lead(self.base[first], self.base[second]))),
            [(reason.text, reason.strength) for reason in reasons[:n]],
            [reason.strength for reason in reasons[n:]],
            self.highlights(row, toward, against),
            list(self._reasoner.skipped(self._one(row)).values()),
            possible=bool((self.scores[row] > -np.inf).any()),
            has_pairs=any(reason.term in pairs for reason in reasons[:n]),
        )

    def _words(self, one: Rows) -> Iterator[tuple[TextTable, WordContributions]]:
        for table in self._reasoner.texts:
            yield table, WordContributions(table, documents_of(one, table.column)[0])

    def _place(self, row: int) -> int:
        if not isinstance(row, Integral) or not -len(self) <= row < len(self):
            raise SettingError(
                f"There is no row {quoted(row)} among the {len(self):,} explained. Count from 0."
            )
        return row % len(self)

    def _one(self, row: int) -> Rows:
        place = self._place(row)
        return self._rows.take(slice(place, place + 1))

    def _frame(self, columns: dict[str, list[Any]]) -> Any:
        if len(set(map(type, self.classes.tolist()))) > 1:
            columns |= {
                name: [*map(str, columns[name])] for name in columns.keys() & {"prediction", "runner_up"}
            }
        return frame_like(self._given, columns)


def frame_like(given: Any, columns: Mapping[str, list[Any]]) -> Any:
    """A frame of the library that the rows came in, or else of Polars. A column of only None is text."""
    import narwhals as nw

    library: Any = "polars"
    if nw.dependencies.is_into_dataframe(given) or nw.dependencies.is_into_series(given):
        library = nw.from_native(given, allow_series=True).implementation
    frame = nw.from_dict(columns, backend=library)
    if not frame.implementation.is_pandas_like():
        blank = [name for name, column in columns.items() if all(cell is None for cell in column)]
        frame = frame.with_columns(*(frame.get_column(name).cast(nw.String) for name in blank))
    return frame.to_native()
