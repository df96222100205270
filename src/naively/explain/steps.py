"""The calculation for one row, as a teacher would write it: prior, likelihoods, product, evidence, posterior."""

from collections.abc import Mapping

import numpy as np

from naively.arrays import Floats
from naively.data.keys import listed
from naively.data.rows import Rows
from naively.explain.phrases import target_name
from naively.explain.reasons import Reasoner, TermIndex
from naively.explain.summary import term_weights
from naively.explain.weighted_steps import WeightedSteps
from naively.families.family import locate
from naively.families.worksheet import Factor, WorkedStep, Worksheet, fraction, lead
from naively.model.model import Model
from naively.render.document import Arithmetic, Block, DisplayTable, Heading, shortened
from naively.render.numbers import counted, exact, figure, from_log, percent
from naively.tables.table import TermColumns
from naively.tables.whole_text import EMBEDDING, UNLABELLED

MOST_CLASSES = 4
MOST_TERMS = 20
ADDED = {EMBEDDING: "the sentence embedding", UNLABELLED: "what the unlabelled rows add"}
"""Tables that are each worked as one factor."""


def working(model: Model, reasoner: Reasoner, one: Rows) -> list[Block]:
    scorer = reasoner.scorer
    scores, probabilities = scorer.joint(one)[0], scorer.probabilities(one)[0]
    shown = np.lexsort((-scores, -probabilities))[:MOST_CLASSES]
    own = TermIndex([table for table in scorer.tables if table.family not in ADDED])
    sheet = Worksheet(
        one,
        shown,
        [shortened(model.counts.keys[place], 40) for place in shown],
        model.counts.weight,
        model.settings.plain_alpha,
        own.tables,
        phrase=lambda column: str(reasoner.wording.phrases((column,), one)[0]),
        value=reasoner.wording.value,
    )
    shares = own.contributions(one, len(scores))[0]
    shares[own.touching(reasoner.not_given(one)[1]).any(0)] = 0
    unknown = reasoner.contributions(one)[0, len(reasoner.terms) :]
    skipped = reasoner.skipped(one)
    chosen, others = _chosen_terms(shares, sheet)
    terms = {own.columns[place]: shares[place] for place in chosen}
    prior_blocks, prior = _prior(model, sheet)
    steps = _steps(model, reasoner, sheet, terms)
    for family, caption in ADDED.items():
        if tables := [table for table in scorer.tables if table.family == family]:
            total = TermIndex(tables).contributions(one, len(scores))[0].sum(0)
            steps.append(WeightedSteps(model, reasoner, sheet).lumped(caption, total)._replace(notes=[]))
    steps += [WeightedSteps(model, reasoner, sheet).not_given(total) for total in unknown]
    notes = dict.fromkeys(note for step in steps for note in step.notes)
    blocks: list[Block] = [*notes, *(block for step in steps for block in step.blocks)]
    blocks = blocks or ["The row has no value that the model can use."]
    factors = [factor for step in steps for factor in step.factors]
    if len(others):
        blocks.append(
            f"The {counted(len(others), 'other term')}, which tell least, are multiplied into one factor."
        )
        factors.append(sheet.factor(shares[others].sum(0)))
    return [
        *_opening(sheet, len(scores)),
        Heading("1. The prior: how common each class is, before looking at the row"),
        *prior_blocks,
        Heading("2. The likelihoods: how common the row's values are within each class"),
        *blocks,
        *_skipped(model, reasoner, list(skipped.values())),
        Heading("3. The product: the likelihoods times the prior"),
        'Multiplying takes the factors to be independent within a class: the "naive" part.',
        Arithmetic(_products(sheet, [*factors, *prior], scores)),
        *_normalisation(sheet, scores),
        f"Verdict: {target_name(model)} is {sheet.names[0]}, with probability {_share(sheet, scores, probabilities)}.",
    ]


def _steps(
    model: Model, reasoner: Reasoner, sheet: Worksheet, terms: Mapping[TermColumns, Floats]
) -> list[WorkedStep]:
    """A term that has no weight is a textbook likelihood, which its family works."""
    weights, weighted = term_weights(model), WeightedSteps(model, reasoner, sheet)
    steps = {
        term: [*weighted.of(term, weights[term], logs)] for term, logs in terms.items() if term in weights
    }
    for family, places in locate(
        model.families, np.array([t[0] for t in terms if t not in weights], np.intp)
    ):
        logs = {place: terms[int(family.columns[place]),] for place in places.tolist()}
        worked = family.steps(model.counts.statistics[family.key], sheet, logs)
        steps |= {(int(family.columns[place]),): [step] for place, step in worked.items()}
    return [step for term in terms for step in steps.get(term, ())]


def _chosen_terms(shares: Floats, sheet: Worksheet) -> tuple[list[int], list[int]]:
    """The terms to write out, in their own order, and those to lump together."""
    telling = np.abs(lead(*shares[:, sheet.contest].T))
    speaking = np.flatnonzero(shares.any(1))
    order = speaking[np.argsort(-telling[speaking], kind="stable")].tolist()
    most = MOST_TERMS + (len(order) == MOST_TERMS + 1)
    return sorted(order[:most]), order[most:]


def _opening(sheet: Worksheet, classes: int) -> list[Block]:
    blocks: list[Block] = ["Bayes' rule: posterior = likelihood × prior / evidence."]
    if classes > len(sheet.shown):
        blocks.append(f"Of the {classes:,} classes, the {len(sheet.shown)} most probable are written out.")
    return blocks


def _prior(model: Model, sheet: Worksheet) -> tuple[list[Block], list[Factor]]:
    shown = sheet.shown
    weight, prior = model.counts.weight, model.prior()
    texts = [figure(p) for p in prior[shown]]
    cells, notes = texts, ["The priors were set by hand, in place of the shares of the rows."]
    if model.settings.class_weight:
        notes = ["The priors were multiplied by the class weights, and scaled to sum to 1."]
    elif model.settings.priors is None:
        texts = [fraction(count, weight.sum()) for count in weight[shown]]
        cells, notes = [f"{text} = {cell}" for text, cell in zip(texts, cells, strict=True)], []
    if (weight != np.rint(weight)).any():
        notes.append("Rows are counted by their weights.")
    columns = [[target_name(model), *sheet.names], ["rows", *map(exact, weight[shown])], ["prior", *cells]]
    factors = [texts]
    with np.errstate(divide="ignore"):
        bias = lead(model.scorer.base, np.log(prior))
    if np.abs(bias).max() > 1e-12:
        factors.append(sheet.factor(bias))
        columns.append(["correction", *factors[1]])
        notes.append("Tuning learned the correction, which keeps the probabilities honest.")
    return [DisplayTable(list(zip(*columns, strict=True))), *notes], factors


def _skipped(model: Model, reasoner: Reasoner, cells: list[str]) -> list[Block]:
    blocks: list[Block] = []
    if cells:
        more = f"; and {len(cells) - 12:,} more" * (len(cells) > 12)
        blocks.append(
            f"Skipped, as no evidence: {'; '.join(shortened(cell, 80) for cell in cells[:12])}{more}."
        )
    schema = model.schema
    unused = np.setdiff1d(np.arange(len(schema)), [c for term in reasoner.terms.columns for c in term])
    if len(unused):
        blocks.append(
            f"Not used, being ignored, constant or of no help: {listed(map(schema.name, unused.tolist()))}."
        )
    return blocks


def _products(sheet: Worksheet, factors: list[Factor], scores: Floats) -> list[tuple[str, str]]:
    return [
        (name, " ×\xa0".join(factor[place] for factor in factors) + f" =\xa0{from_log(score)}")
        for place, (name, score) in enumerate(zip(sheet.names, scores[sheet.shown].tolist(), strict=True))
    ]


def _normalisation(sheet: Worksheet, scores: Floats) -> list[Block]:
    heading = Heading("4. The evidence: how common such a row is in all classes together")
    if not (scores > -np.inf).any():
        return [heading, "Every product is 0: each class is ruled out by a value that it never had. The row then "
                "tells nothing, and the prior stands as the answer. Smoothing (alpha) avoids this."]  # fmt: skip
    if np.isposinf(scores).any():
        return [
            heading,
            "A product is infinite, as can happen without smoothing (alpha), and outweighs the rest.",
        ]
    rest, names = np.delete(np.arange(len(scores)), sheet.shown), list(sheet.names)
    # Measured from the best score, the shares keep their digits however small the products are.
    top = float(scores.max())
    gaps, total = (scores - top)[sheet.shown].tolist(), float(np.logaddexp.reduce(scores - top))
    if len(rest):
        names.append(f"the other {len(rest):,}")
        gaps.append(float(np.logaddexp.reduce(scores[rest] - top)))
    logs, evidence, contested = (
        [top + gap for gap in gaps],
        from_log(top + total),
        np.isfinite(scores).sum() > 1,
    )
    posteriors = [
        "almost 1" if contested and gap - total > -0.0005 else from_log(gap - total) for gap in gaps
    ]
    return [
        heading,
        Arithmetic([("evidence", " +\xa0".join(map(from_log, logs)) + f" =\xa0{evidence}")]),
        "Dividing by it scales the products to add up to 1.",
        Heading("5. The posterior: how probable each class is, now that the row is seen"),
        Arithmetic(
            [
                (n, f"{from_log(log)} / {evidence} = {p}")
                for n, log, p in zip(names, logs, posteriors, strict=True)
            ]
        ),
    ]


def _share(sheet: Worksheet, scores: Floats, probabilities: Floats) -> str:
    return percent(min(probabilities[sheet.shown[0]], 1 - 1e-9 * (np.isfinite(scores).sum() > 1)))
