"""Held-out evidence for every tag: of a text column, and of all the other columns."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.data.labels import Labelled
from naively.data.rows import Rows
from naively.data.schema import IGNORE
from naively.data.tags import EVERY_ROW, NO_YES, Tagged
from naively.data.texts import documents_of
from naively.families.family import families_of
from naively.families.text import TextViews
from naively.families.worksheet import lead
from naively.kernels.bags import Bags, count_cells, index_documents
from naively.kernels.threads import spans
from naively.kernels.token_weights import sparse_weights, sum_terms
from naively.settings import Settings
from naively.stats.base import Classes
from naively.stats.cells import TokenCells
from naively.stats.counts import Counts
from naively.stats.tally import Tally
from naively.tuning.tags.counts import count_tokens
from naively.tuning.tags.text import TRANSFORMS, TagText, token_and_cell_values
from naively.tuning.text.corrections import TAG_PASSES, SampleView, SvmTrainer
from naively.tuning.text.tune import copies_of, corrections_of, is_read, sample_views, warn_of_unused
from naively.tuning.tune import tune
from naively.tuning.tuning import Tuning

SCORES_AT_ONCE = 1 << 17
MOST_EVIDENCE = 30.0
"""In log odds. One wild cell must not set the weight of all the others."""
_BOTH = np.arange(2)


def blocks(rows: int, tags: int) -> list[slice]:
    return list(spans(rows, max(1, SCORES_AT_ONCE // tags)))


class OutOfFoldText:
    """One text column of the sample, tokenised once for every fold and tag."""

    def __init__(self, rows: Rows, column: int, tagged: Tagged, corrected: Ints, settings: Settings) -> None:
        self._counter = counter = TextViews(rows.schema, column)
        documents, self._tagged, self._corrected = documents_of(rows, column), tagged, corrected
        indexed = dict(zip(counter.views, index_documents(documents, [*counter.views.values()]), strict=True))
        self.counted = {
            counter.key: (counts := count_tokens(counter, documents, [*indexed.values()], tagged))
        }
        lexicon, words = indexed["words"]
        filled = words.lengths > 0
        self.copies = np.where(filled, copies_of(words, len(lexicon)), -1 - np.arange(len(rows)))
        weights = np.ones(len(rows)) if tagged.classes.weights is None else tagged.classes.weights
        unit = float(weights[filled].sum() / len(np.unique(self.copies[filled]))) if filled.any() else 1.0
        indexed = {k: v for k, v in indexed.items() if is_read(k, v[1], filled, counts)}
        self._views, self._weights = sample_views(counts, indexed, unit), weights / unit
        smoothing = 1.0 if settings.alpha is None else max(settings.alpha, 1e-3)
        self.text = TagText(column, list(indexed), unit, smoothing, [])
        self._every = tagged.tag_keys.index(EVERY_ROW)
        self._svm = self._svm_trainer(settings.random_state) if len(corrected) and filled.any() else None
        warn_of_unused(counter.options)

    def drop_characters(self) -> None:
        """If they are too many to read, they are not worth counting either."""
        counts = self.counted[self._counter.key]
        if "characters" not in self.text.views and len(counts.vocabularies["characters"]):
            counts.vocabularies["characters"] = counts.vocabularies["characters"].with_classes(
                np.full(len(self._tagged.tags), -1)
            )
            self.text = replace(self.text, counts_characters=False)

    def _for_svm(self, cells: TokenCells) -> TokenCells:
        names = np.full(len(self._tagged.tags), -1)
        names[np.append(self._corrected, self._every)] = np.arange(len(self._corrected) + 1)
        return cells.renamed(classes=names)

    def _svm_trainer(self, seed: int) -> SvmTrainer:
        overall: list[SampleView] = [
            view._replace(cells=view.cells.take(view.cells.classes == self._every)) for view in self._views
        ]
        classes = Classes(self._tagged.classes.codes, len(self._corrected) + 1, self._weights)
        return replace(SvmTrainer.of(overall, classes, seed), tags=self._tagged.has(self._corrected))

    def fold(self, held: Ints) -> Callable[[], Iterator[Array]]:
        """Gives, for each of the held rows' `blocks`, the evidence of shape (rows, tags, weights)."""
        (owners, classes), weights = self._tagged.memberships, self._weights.copy()
        weights[held] = 0
        sizes = np.bincount(classes.codes, weights[owners], classes.count)
        shares, counted, views = np.maximum(sizes, 1e-9) / sizes[self._every], [], []
        for view in self._views:
            by = classes.codes, classes.count, weights[owners]
            keys, counts = count_cells(view.bags.take(owners), len(view.lexicon), *by)
            counted.append(self._for_svm(cells := TokenCells(keys, Tally(counts))))
            bags, wanted = view.bags.take(held), np.zeros(len(view.lexicon) + 1, bool)
            wanted[bags.tokens] = True
            views.append((bags, len(view.lexicon), cells.take(wanted[cells.tokens])))
        svm = np.zeros((len(held), len(self._corrected)))
        if self._svm is not None:
            fit = self._svm.train(counted, np.flatnonzero(weights), TAG_PASSES)
            svm = self._svm.scores(fit, held).sum(0) + fit.intercepts
        parts = blocks(len(held), classes.count)

        def evidence() -> Iterator[Array]:
            sums = [self._sums(*view, shares, parts) for view in views]
            for part, *by_view in zip(parts, *sums, strict=True):
                last = np.zeros((part.stop - part.start, classes.count, 1))
                last[:, self._corrected, 0] = svm[part]
                yield np.concatenate([*by_view, last], 2, dtype=np.float32)

        return evidence

    def _sums(
        self, bags: Bags, size: int, cells: TokenCells, shares: Floats, parts: list[slice]
    ) -> Iterator[Floats]:
        """The cells of the class of every row carry what a token weighs for a tag that never had it."""
        whole, tokens = cells.classes == self._every, cells.tokens
        found = token_and_cell_values(
            cells,
            np.bincount(tokens, cells.counts * whole, size).astype(np.float64),
            shares,
            self.text.smoothing,
        )
        values = (np.where(whole, base[tokens], change) for base, change in found)
        layout = sparse_weights(size, len(shares), cells.keys, cells.counts)
        for sums in sum_terms(layout, values, TRANSFORMS, [*map(bags.part, parts)]):
            yield sums + sums[:, self._every, None]

    def finished(self) -> tuple[TagText, Floats]:
        """With the corrections of the whole sample, and their intercepts."""
        if self._svm is None:
            return self.text, np.zeros(len(self._corrected))
        cells = [self._for_svm(view.cells) for view in self._views]
        fit = self._svm.train(cells, np.arange(len(self._tagged)), TAG_PASSES)
        return replace(self.text, corrections=corrections_of(self._views, self._svm, fit)), fit.intercepts


class ColumnEvidence:
    """The columns that are not text. Each of the tags `own` is tuned as any two classes are."""

    def __init__(self, rows: Rows, tagged: Tagged, own: Ints, lender: int, settings: Settings) -> None:
        schema, self._tagged, self._own, self._lender = rows.schema, tagged, own, lender
        texts = {j: replace(schema.spec(j), family=IGNORE) for j in schema.columns_of("text").tolist()}
        self._rows = (
            replace(rows, schema=schema.with_specs(texts).with_decimal(schema.decimal)) if texts else rows
        )
        self._used = len(schema.used)
        self._settings = replace(settings, multi_label=False, threshold=None)

    def tunings(
        self, rows: Rows | None = None, tagged: Tagged | None = None
    ) -> tuple[dict[str, Tuning], Tuning | None]:
        """Each common tag's, and the one to borrow: the lender's, with no pairs and nothing for its classes."""
        rows, tagged = self._rows if rows is None else rows, self._tagged if tagged is None else tagged

        def tuned(tag: int, settings: Settings) -> Tuning | None:
            labelled = Labelled.of([*NO_YES], [*NO_YES], tagged.two_classes(tagged.tag_keys[tag]))
            return tune(rows, replace(labelled, groups=tagged.groups), settings, labelled.tally.weight)[0]

        own: dict[str, Tuning] = {}
        for tag in self._own:
            if found := tuned(tag, self._settings):
                if len(self._rows.schema.used) < self._used:
                    # A mixture that knows nothing of the text cannot fill in beside it.
                    found = replace(found, mixture=None)
                elif found.mixture:
                    # Or every tag would hold a copy of rows.
                    found.mixture.clusters()
                own[tagged.tag_keys[tag]] = found
        lent = tuned(self._lender, replace(self._settings, interactions=0))
        return own, lent and replace(lent, mixture=None, classes=[f"lender's {key}" for key in lent.classes])

    def fold(self, held: Ints) -> Array:
        """The held rows' log odds, rows by tags by 2: under the tag's own tuning if any, and under the borrowed."""
        trained = np.delete(np.arange(len(self._rows)), held)
        rows, tagged, validation = self._rows.take(trained), self._tagged.take(trained), self._rows.take(held)
        (own, borrowed), schema = self.tunings(rows, tagged), rows.schema
        controls, out = (
            self._settings.controls(schema),
            np.zeros((len(held), len(tagged.tags), 2), np.float32),
        )

        def count(accumulators: list[Any], classes: Classes) -> dict[str, Any]:
            return {each.key: each.count(rows, classes).with_classes(_BOTH) for each in accumulators}

        for tag, key in enumerate(tagged.tag_keys):
            classes = tagged.two_classes(key)
            if not (tally := Tally.of_classes(classes)).weight.all():
                continue
            shared = count(families_of(schema), classes)
            for place, tuning in enumerate([own.get(key), borrowed]):
                if tuning is not None:
                    counts = Counts(
                        [*NO_YES], [*NO_YES], tally, shared | count(tuning.accumulators(schema), classes)
                    )
                    bias, tables = tuning.tables(schema, counts, controls)
                    scores = np.tile(bias, (len(held), 1))
                    for table in tables:
                        table.add_scores(validation, scores)
                    out[:, tag, place] = np.clip(
                        lead(scores[:, 1], scores[:, 0]), -MOST_EVIDENCE, MOST_EVIDENCE
                    )
        return out
