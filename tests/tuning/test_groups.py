"""Rows that belong together do not vouch for each other, whether or not the user says which they are."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score, log_loss

from naively import DataError, NaiveBayes, NaivelyWarning
from naively.model.dataset import Examples
from naively.settings import Settings
from naively.tuning.near_copies import design_effect, likeness, near_copies

pytestmark = pytest.mark.usefixtures("without_compiling")


def customers(rng, length):
    y = rng.integers(0, 2, length)
    return rng.normal(size=(length, 8)) + np.outer(y, [1, 0.5, 0, 0, 0, 0, 0, 0]), y


def rows_of(X, y):
    examples = Examples(X, y)
    return examples.rows(examples.infer_schema(Settings()))


def loss(model, X, y):
    return log_loss(y, model.predict_proba(X))


@pytest.mark.parametrize("told", [True, False])
def test_five_visits_of_a_customer_are_as_good_as_one(rng, told):
    (X, y), new = customers(rng, 400), customers(rng, 3000)
    who = rng.permutation(np.repeat(np.arange(400), 5))
    visits = X[who] + rng.normal(0, 0.01, (2000, 8))
    model = NaiveBayes().fit(visits, y[who], groups=[f"c{i}" for i in who] if told else None)
    assert loss(model, *new) < 1.06 * loss(NaiveBayes().fit(X, y), *new)
    assert model.class_count_.sum() == 2000


def test_a_column_that_only_names_the_group_is_not_trusted(rng):
    y, who = rng.integers(0, 2, 60), np.repeat(np.arange(60), 15)
    X = pd.DataFrame({"height": rng.normal(size=60)[who], "pulse": rng.normal(y[who], 1)})
    truth = rng.integers(0, 2, 3000)
    new = pd.DataFrame({"height": rng.normal(size=3000), "pulse": rng.normal(truth, 1)})
    best = log_loss(truth, 1 / (1 + np.exp(0.5 - new["pulse"])))
    told, untold = (loss(NaiveBayes().fit(X, y[who], groups=ids), new, truth) for ids in (who, None))
    assert told < 1.15 * best < untold


@pytest.mark.parametrize("differing", [slice(None), slice(1)], ids=["a little in all", "wholly in one"])
def test_near_copies_are_linked_and_scattered_rows_are_not(rng, differing):
    X, y = customers(rng, 500)
    assert near_copies(rows_of(X, y), y, rng) is None
    who = np.repeat(np.arange(500), 3)
    X = X[who]
    X[:, differing] += rng.normal(0, 3 if differing.stop else 0.01, X[:, differing].shape)
    assert adjusted_rand_score(who, near_copies(rows_of(X, y[who]), y[who], rng)) > 0.9


def test_chance_repeats_in_a_coarse_table_are_not_near_copies(rng):
    X = rng.integers(0, 3, (2000, 5))
    y = (X.sum(1) > 5).astype(int)
    assert near_copies(rows_of(X, y), y, rng) is None


def test_copies_are_worth_one_row_and_strangers_all_of_theirs(rng):
    (X, y), who = customers(rng, 1000), np.repeat(np.arange(250), 4)
    copies, strangers = (
        likeness(rows_of(X[who], y[who]), y[who], who, rng),
        likeness(rows_of(X, y), y, who, rng),
    )
    assert [design_effect(who, copies), design_effect(who, strangers)] == pytest.approx([4, 1], abs=0.05)


@pytest.mark.parametrize("told", [True, False])
def test_a_letter_sent_five_times_is_as_good_as_one(rng, told):
    def letters(length):
        y = rng.integers(0, 2, length)
        words = rng.integers(0, 2000, (length, 12))
        words[:, 0] = 2000 + 3 * y + rng.integers(0, 5, length)
        return [" ".join(f"w{word}" for word in row) for row in words], y

    (texts, y), new, who = letters(300), letters(1000), np.repeat(np.arange(300), 5)
    sent = [f"{texts[i]} ref{number}" for number, i in enumerate(who)]
    model = NaiveBayes().fit(sent, y[who], groups=who if told else None)
    assert loss(model, *new) < 1.1 * loss(NaiveBayes().fit(texts, y), *new)


def test_groups_that_cannot_serve_are_named(rng):
    X, y = customers(rng, 200)
    with pytest.raises(DataError, match="200 rows but groups has 3 ids"):
        NaiveBayes().fit(X, y, groups=[1, 2, 3])
    with pytest.raises(DataError, match="not one column of ids"):
        NaiveBayes().fit(X, y, groups="customer")
    for groups in y, np.zeros(200):
        with pytest.warns(NaivelyWarning, match="Each class lies within one group"):
            model = NaiveBayes().fit(X, y, groups=groups)
        assert np.array_equal(model.predict_proba(X), NaiveBayes().fit(X, y).predict_proba(X))


@pytest.mark.parametrize("sizes", [(100, 100), (1, 60, 139), (1, 199), (1,) * 20 + (180,)])
@pytest.mark.parametrize("length", [1, 25])
def test_few_and_uneven_groups_still_give_a_useful_model(rng, sizes, length):
    (X, y), new = customers(rng, 200 * length), customers(rng, 2000)
    groups = np.repeat(np.arange(len(sizes)), length * np.array(sizes))
    with pytest.warns(NaivelyWarning, match="One group has") if max(sizes) > 150 else nullcontext():
        assert loss(NaiveBayes().fit(X, y, groups=groups), *new) < 0.65


def test_the_model_does_not_depend_on_how_the_groups_are_named_or_stored():
    rng = np.random.default_rng(0)
    (X, y), ids = customers(rng, 300), rng.integers(0, 60, 300)
    names = [f"c{number}" for number in ids]
    forms = ids, 100 - ids, names, pd.Categorical(names), pl.Series(names)
    first, *others = (NaiveBayes().fit(X, y, groups=groups).predict_proba(X).tolist() for groups in forms)
    assert others == [first] * 4
