"""Tune a model of tags: stack the held-out evidence of all tags together, then let each tag depart a little.

The shared weights are a prior for each tag's own (partial pooling), so a rare tag keeps them nearly as
they are, and a tag that comes later starts from them.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from naively.arrays import Array, Flags, Floats, Ints
from naively.data.rows import Rows
from naively.data.tags import EVERY_ROW, Tagged
from naively.kernels.threads import serial_blas
from naively.settings import Settings
from naively.tuning.solver import Penalty, solve
from naively.tuning.splitter import Split, deal_folds
from naively.tuning.tags.evidence import ColumnEvidence, OutOfFoldText, blocks
from naively.tuning.tags.text import TRANSFORMS
from naively.tuning.tags.tuning import BIAS, COLUMNS, PRIOR, TagTuning
from naively.tuning.text.corrections import MOST_CLASSES
from naively.tuning.text.tune import linked
from naively.tuning.tune import FEWEST_ROWS, THIN_ROWS, Counted
from naively.tuning.tuning import Tuning

FOLDS = 5
ENOUGH_HELD, ENOUGH_HELD_OF_TABLE = 8000, 1000
"""No more folds are scored once they hold so many rows. A table's folds cost a tuning for each tag."""
MOST_HELD_SCORES, MOST_KEPT_SCORES = 10_000_000, 500_000
"""Rows times tags. The evidence is needed twice, and past the second number is worked out again."""
MOST_NEGATIVES = 100_000
"""The shared weights are fitted to every pair of a row and one of its tags, and so many of the others."""
FEWEST_CORRECTED, FEWEST_OWN, MOST_OWN = 3, 20, 64
"""The rows that a tag needs to get an SVM, or its own tuning of a table; and how many tags get the latter."""
RIDGE = 2.0
SCALE_PULL, BIAS_PULL = 20.0, 3.0
"""How firmly one tag's scales and bias are held to the shared ones."""
OWN_THRESHOLD_ROWS = 3.0


@serial_blas()
def tune_tags(rows: Rows, tagged: Tagged, settings: Settings, first: bool) -> tuple[Tuning | None, Counted]:
    """A tuning, or None if the rows are too few; and any statistics of these rows, by accumulator key.

    `first` says that the model has counted no other rows.
    """
    schema, every, weight = rows.schema, tagged.tag_keys.index(EVERY_ROW), tagged.by_tag.weight
    sizes = np.bincount(tagged.members.tokens, minlength=len(weight))
    sizes = np.minimum(sizes, sizes[every] - sizes)
    if min(len(rows), weight[every]) < FEWEST_ROWS or sizes.max() < FEWEST_CORRECTED or not len(schema.used):
        return None, {}
    commonest, columns = np.argsort(-sizes, kind="stable"), schema.columns_of("text").tolist()
    corrected, own = (
        np.sort(commonest[:most][sizes[commonest[:most]] >= fewest])
        for most, fewest in ((MOST_CLASSES, FEWEST_CORRECTED), (MOST_OWN, FEWEST_OWN))
    )
    texts = [OutOfFoldText(rows, column, tagged, corrected, settings) for column in columns]
    for text in texts if first else ():
        text.drop_characters()
    table = (
        None if len(schema.used) == len(texts) else ColumnEvidence(rows, tagged, own, commonest[0], settings)
    )
    if (folds := _held_out(tagged, texts, table is not None, settings.random_state)) is None:
        return None, {}
    stack = _Stack(tagged, folds, texts, table, corrected, own)
    weights, thresholds = stack.fitted()
    finished = [text.finished() for text in texts]
    for end, (_, intercepts) in zip(np.cumsum([text.size for text, _ in finished]), finished, strict=True):
        weights[corrected, BIAS] += weights[corrected, end - 1] * intercepts
    tunings, borrowed = table.tunings() if table else ({}, None)
    kept = np.append(np.flatnonzero(sizes > 0), -1)
    thin = f"Tuned on only {len(rows):,} rows, so the probabilities and thresholds are rough."
    tuning = TagTuning(
        [],
        [tagged.tag_keys[tag] for tag in kept[:-1]],
        notes=[thin] * (len(rows) < THIN_ROWS),
        texts=[text for text, _ in finished],
        corrected=[tagged.tag_keys[tag] for tag in corrected],
        own=tunings,
        borrowed=borrowed,
        weights=weights[kept],
        thresholds=thresholds[kept],
    )
    return tuning, {key: statistic for text in texts for key, statistic in text.counted.items()}


def _held_out(tagged: Tagged, texts: list[OutOfFoldText], has_table: bool, seed: int) -> list[Ints] | None:
    """Folds that are stratified by each row's rarest tag, and keep groups and copies of a text together."""
    groups, (starts, tags) = tagged.groups, tagged.members
    for text in texts:
        # Beside other columns, a text that most rows repeat is a category, and no sign of copies.
        if len(texts) + has_table == 1 or 2 * len(np.unique(text.copies)) > len(tagged):
            groups = text.copies if groups is None else linked(groups, text.copies)
    ranks = np.argsort(np.argsort(tagged.by_tag.weight, kind="stable"))
    dealt = deal_folds(np.minimum.reduceat(ranks[tags], starts[:-1]), FOLDS, seed, groups)
    distinct = len(tagged) if groups is None or tagged.groups is not None else len(np.unique(groups))
    if distinct < FEWEST_ROWS or dealt.min() == dealt.max():
        return None
    enough = ENOUGH_HELD_OF_TABLE if has_table else ENOUGH_HELD
    folds = [np.flatnonzero(dealt == fold) for fold in np.unique(dealt)[: -(-enough * FOLDS // len(dealt))]]
    most = max(1, MOST_HELD_SCORES // (len(tagged.tags) * len(folds)))
    generator = np.random.default_rng(seed)
    return [held if len(held) <= most else np.sort(generator.choice(held, most, False)) for held in folds]


class _Stack:
    """The held rows' evidence: the texts' weights, own and borrowed tuning, the prior's log odds, and 1."""

    def __init__(
        self,
        tagged: Tagged,
        folds: list[Ints],
        texts: list[OutOfFoldText],
        table: ColumnEvidence | None,
        corrected: Ints,
        own: Ints,
    ) -> None:
        count, held = len(tagged.tags), tagged.take(np.concatenate(folds))
        self._texts = [[text.fold(rows) for text in texts] for rows in folds]
        self._tables = [
            table.fold(rows) if table else np.broadcast_to(np.float32(0), (len(rows), count, 2))
            for rows in folds
        ]
        self._truth = held.has(np.arange(count))
        weights = np.ones(len(held)) if held.classes.weights is None else held.classes.weights
        self._weights = weights / weights.mean()
        inside = tagged.by_tag.weight
        outside = inside[tagged.tag_keys.index(EVERY_ROW)] - inside
        self._open = (inside > 0) & (outside > 1e-9 * inside)
        self._odds = np.log(np.divide(inside, outside, out=np.ones(count), where=self._open))
        ends = np.cumsum([text.text.size for text in texts], dtype=int)
        width = sum(text.text.size for text in texts) + 4
        self._fitted, self._centre = np.isin(np.arange(width), [*(ends - 1), width - 4]), np.zeros(width)
        """Which evidence was fitted to a tag, and not merely counted; and the weights that the ridge pulls to."""
        for text, end in zip(texts, ends.tolist(), strict=True):
            self._centre[end - text.text.size : end - 1 : TRANSFORMS] = 0.3 / len(text.text.views)
        self._centre[[*(ends - 1), -4, -3]] = 1
        self._used = np.ones((count, width), bool)
        self._used[:, ends - 1] = np.isin(np.arange(count), corrected)[:, None]
        self._used[:, -4] = np.isin(np.arange(count), own) & (table is not None)
        self._used[:, -3] = ~self._used[:, -4]

    def _blocks(self) -> Iterator[tuple[slice, Array]]:
        start = 0
        for texts, table in zip(self._texts, self._tables, strict=True):
            for part, *found in zip(blocks(*table.shape[:2]), *(text() for text in texts), strict=True):
                last = np.stack([self._odds, np.ones_like(self._odds)], 1)
                last = np.broadcast_to(last, (len(table[part]), *last.shape))
                yield (
                    slice(start, start := start + len(last)),
                    np.concatenate([*found, table[part], last], 2, dtype=np.float32),
                )

    def _shared(self, scored: Iterable[tuple[slice, Array]]) -> Floats:
        """Each tag's weights, and a last line for later tags. Tags with the same evidence get the same."""
        rate = min(1.0, MOST_NEGATIVES / self._truth.size)
        generator, parts = np.random.default_rng(0), []
        for part, evidence in scored:
            truth = self._truth[part]
            rows, tags = np.nonzero((truth | (generator.random(truth.shape) < rate)) & self._open)
            weights = self._weights[part][rows] / np.where(truth[rows, tags], 1, rate)
            parts.append((evidence[rows, tags], truth[rows, tags], weights, tags))
        evidence, truth, weights, tags = map(np.concatenate, zip(*parts, strict=True))
        used = np.vstack([self._used, ~self._fitted])
        kinds, kind_of = np.unique(used, axis=0, return_inverse=True)
        found = np.zeros(kinds.shape)
        for line, kind in zip(found, kinds, strict=True):
            # Every tag that has this kind's evidence teaches it, so common tags teach the rare.
            able = np.flatnonzero((self._used | ~self._fitted | ~kind).all(1)[tags])
            pairs = evidence[able][:, kind]
            spread = pairs.std(0) if len(able) else np.zeros(pairs.shape[1])
            scales = np.where(spread > 1e-6, spread, 1)
            scales[-2:] = 1
            centre, odds = self._centre[kind] * scales, self._odds[tags[able]]
            line[kind] = _logistic(pairs / scales, truth[able], weights[able], odds, RIDGE, centre) / scales
        found[:, -4:-2] = np.maximum(found[:, -4:-2], 0)
        return found.take(kind_of.ravel(), 0)

    def fitted(self) -> tuple[Floats, Floats]:
        """The lines of `TagTuning.weights`, and the thresholds."""
        kept = list(self._blocks()) if self._truth.size <= MOST_KEPT_SCORES else None
        weights = self._shared(kept or self._blocks())
        parts = np.array([~self._fitted, self._fitted], np.float32)
        parts[:, -2:] = 0
        scores = np.empty((len(self._odds), len(self._truth), 2), np.float32)
        mixing = (weights[:-1, :, None] * parts.T).astype(np.float32)
        for part, evidence in kept or self._blocks():
            scores[:, part] = evidence.transpose(1, 0, 2) @ mixing
        base = self._odds * (1 + weights[:-1, PRIOR]) + weights[:-1, BIAS]
        for tag in np.flatnonzero(self._open).tolist():
            scales, shift = _calibration(scores[tag], base[tag], self._truth[:, tag], self._weights)
            weights[tag, :-2] *= (scales @ parts)[:-2]
            weights[tag, BIAS] += shift
            scores[tag, :, 0] = scores[tag] @ scales + base[tag] + shift
        weights[:, COLUMNS] += weights[:, COLUMNS - 1]
        thresholds = _thresholds(scores[:, :, 0], self._truth.T, self._weights, self._open)
        return np.delete(weights, COLUMNS - 1, 1), thresholds


def _logistic(
    evidence: Array, truth: Flags, weights: Floats, offset: Array, pull: Floats | float, centre: Floats
) -> Floats:
    """Ridge-penalised logistic regression on rows by terms."""
    if not len(truth):
        return centre
    strengths = pull * np.ones(len(centre))
    return solve(
        [np.ascontiguousarray(evidence.T[:, None], np.float32)],
        Split.of(truth.astype(np.intp), 2, weights),
        Penalty(np.diag(strengths), -strengths * centre),
        centre,
        offset=np.array([0 * offset, offset], np.float32),
        signed=True,
        fit_bias=False,
    ).weights


def _calibration(scores: Array, base: float, truth: Flags, weights: Floats) -> tuple[Floats, float]:
    """One tag's scale for its counted and its fitted scores, and its shift (Platt scaling).

    The scores are centred where the tag is in doubt, so that a new scale moves no decision by itself.
    """
    total = scores.sum(1) + base
    middle = np.average(scores, 0, np.exp(-np.minimum(np.abs(total), 30)))
    evidence, pull = (
        np.column_stack([scores - middle, np.ones(len(total))]),
        [SCALE_PULL, SCALE_PULL, BIAS_PULL],
    )
    *changes, shift = _logistic(evidence, truth, weights, total, np.array(pull), np.zeros(3))
    scales = np.maximum(1 + np.array(changes), 0)
    return scales, float(shift - (scales - 1) @ middle)


def _thresholds(scores: Array, truth: Flags, weights: Floats, tags: Flags) -> Floats:
    """For calibrated probabilities, F1 is best at half of its best value (Lipton et al., 2014).

    Half of all the tags' F1 suits micro F1, and half of a tag's own suits macro F1. A tag takes their
    mean, or less of its own if few held rows have it.
    """
    chosen, weighted = np.flatnonzero(tags), np.broadcast_to(weights, truth.shape)
    overall = _best_f1(scores[chosen].ravel(), truth[chosen].ravel(), weighted[chosen].ravel())
    found = np.full(len(tags) + 1, overall)
    for tag in chosen.tolist():
        trust = (rows := np.count_nonzero(truth[tag])) / (rows + OWN_THRESHOLD_ROWS) / 2
        found[tag] += trust * (_best_f1(scores[tag], truth[tag], weights) - overall)
    return np.asarray(np.maximum(found / 2, 1e-6))


def _best_f1(scores: Array, truth: Flags, weights: Floats) -> float:
    """Over all thresholds. The best one lies just below a row that has the tag."""
    if not truth.any():
        return 0.0
    cuts, places = np.unique(scores[truth], return_inverse=True)
    hits = np.cumsum(np.bincount(places, weights[truth])[::-1])
    given = np.cumsum(np.bincount(np.searchsorted(cuts, scores, "right"), weights, len(cuts) + 1)[:0:-1])
    return float((2 * hits / (given + hits[-1])).max())
