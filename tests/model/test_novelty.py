import csv
import gc
import io
import pickle
import weakref

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics import roc_auc_score

import naively
from naively import ModelError, NaiveBayes, NaivelyWarning, SettingError
from naively.model.calibration import Correlations
from naively.model.column_moments import ColumnMoments
from naively.model.likelihood import Numbers
from naively.model.record import from_record, to_record

modes = pytest.mark.parametrize("mode", ["plain", "tuned"])


def table(n, seed, classes=(0, 1, 2)):
    """Height and width go together. Class 3 lies apart from the others."""
    random = np.random.default_rng(seed)
    y = random.choice(classes, n)
    height = random.normal(np.array([0, 3, 6, 14])[y])
    colour = np.array(["red", "green", "blue"])[(y + (random.random(n) < 0.2)) % 3]
    columns = {"height": height, "width": height + random.normal(0, 0.2, n), "age": random.gamma(2, 1 + y)}
    return pd.DataFrame(columns | {"colour": colour}), y


def texts(n, seed, classes=(0, 1, 2)):
    random = np.random.default_rng(seed)
    y = random.choice(classes, n)
    topics = np.where(random.random((n, 10)) < 0.5, y[:, None], 9)
    return [" ".join(f"t{topic}w{random.zipf(1.5)}" for topic in row) for row in topics], y


def counts(n, seed, classes=(0, 1, 2)):
    random = np.random.default_rng(seed)
    y = random.choice(classes, n)
    return sparse.csr_array(random.poisson(0.02 + 0.5 * (np.arange(80) // 20 == y[:, None]))), y


@modes
@pytest.mark.parametrize("make", [table, texts, counts])
def test_ordinary_rows_are_spread_evenly_and_a_new_class_stands_out(mode, make):
    model = NaiveBayes(mode, families="multinomial" if make is counts else None).fit(*make(2000, 0))
    usual, strange = model.novelty(make(2000, 1)[0]), model.novelty(make(200, 2, [3])[0])
    assert_allclose([np.mean(usual > 0.95), np.mean(usual > 0.5) / 3], [0.05, 0.5 / 3], atol=0.025)
    assert roc_auc_score([0] * 2000 + [1] * 200, [*usual, *strange]) > 0.95


@modes
def test_strange_values_are_named(mode):
    model = NaiveBayes(mode).fit(*table(1000, 0))
    usual = {"height": 0.0, "width": 0.0, "age": 2.0, "colour": "red"}
    rows = [usual, usual | {"height": 1.2, "width": -1.2}, usual | {"age": 900}, usual | {"colour": "pink"}]
    none, pair, far, unseen = model.strange_values(rows, 1)
    assert (none, unseen) == ([], ['colour is "pink", never seen'])
    assert pair[0].endswith("beside the other values")
    assert far[0].startswith("age is 900, high for")
    assert (model.novelty(rows) > 0.9).tolist() == [False, True, True, True]
    assert model.decide(rows[:3], max_novelty=0.95).tolist() == [0, None, None]
    assert None not in model.decide(rows, max_novelty=1).tolist()
    words = NaiveBayes(mode).fit(*texts(500, 0)).strange_values(["t0w1 t9w1 zebra"])
    assert words == [['the word "zebra", never seen']]


def test_a_model_that_found_no_evidence_does_not_take_every_row_for_novel():
    x = np.random.default_rng(0).normal(size=(300, 2))
    assert np.mean(NaiveBayes().fit(x, [f"c{n // 3}" for n in range(300)]).novelty(x) > 0.95) < 0.2


def test_a_blank_is_marginalised_out_of_the_distance():
    random = np.random.default_rng(0)
    x, loadings = random.normal(size=(50, 5)), random.normal(size=(1, 5, 2)).astype(np.float32)
    model = NaiveBayes("plain").fit(x, [0] * 50)._fitted
    fitted = Correlations(np.arange(5), ["0"], loadings, np.array([0.3]))
    part = Numbers(model.schema, ColumnMoments(model.families, model.counts, 5), ["0"], fitted)
    x[1, [0, 3]] = np.nan
    rows, classes = naively.data.rows.match(x[:2], model.schema), np.zeros(2, int)
    covariance = loadings[0] @ loadings[0].T + 0.3 * np.eye(5)
    for z, found in zip(part.standardised(rows, classes), part.sums(rows, classes)[0], strict=True):
        kept = ~np.isnan(z)
        assert_allclose(found, z[kept] @ np.linalg.solve(covariance[kept][:, kept], z[kept]), 1e-5)


def test_every_family_survives_saving_and_pickling(model, mixed, tmp_path):
    model.save(tmp_path / "m.nb")
    for copy in naively.load(tmp_path / "m.nb"), pickle.loads(pickle.dumps(model)):
        assert_allclose(copy.novelty(mixed[0]), model.novelty(mixed[0]), atol=1e-6)
    assert_allclose(model.novelty(mixed[0][5:6]), model.novelty(mixed[0])[5], atol=1e-6)
    assert model.novelty(mixed[0][:0]).shape == (0,)


@modes
@pytest.mark.filterwarnings("ignore:The tuning has grown stale")
def test_it_follows_what_is_learned_forgotten_and_merged(mode):
    model, late, probe = NaiveBayes(mode).fit(*table(900, 0)), table(200, 1, [3]), table(200, 2, [3])[0]
    merged = model.merge(model.empty_like().partial_fit(*late))
    for grown in merged, model.partial_fit(*late):
        assert np.mean(grown.novelty(probe) > 0.95) < 0.2
    assert np.mean(model.forget(*late).novelty(probe) > 0.95) > 0.9


def test_a_model_that_has_outgrown_its_calibration_says_so():
    model = NaiveBayes("plain").fit(*table(100, 0))
    model.novelty(table(1, 0)[0])
    for seed in range(1, 5):
        model.partial_fit(*table(80, seed))
    with pytest.warns(NaivelyWarning, match="100 rows.*420"):
        model.novelty(table(1, 0)[0])


@pytest.mark.parametrize("form", [np.array, pd.DataFrame])
def test_the_training_table_is_neither_held_nor_read_again(form):
    X, y = table(300, 0)
    x = form(numbers := X.drop(columns="colour").to_numpy())
    model, twin = (NaiveBayes("plain").fit(given, y) for given in (x, numbers.copy()))
    probe, x[:], alive = numbers.copy(), 7.0, weakref.ref(x)
    del x
    gc.collect()
    assert alive() is None
    assert_allclose(model.novelty(probe), twin.novelty(probe), atol=1e-6)


def test_what_cannot_be_done_is_explained(plain, mixed):
    record = to_record(plain._fitted)
    with pytest.raises(ModelError, match="out of order"):
        from_record(record | {"novelty": record["novelty"] | {"quantiles": -record["novelty"]["quantiles"]}})
    del record["novelty"]
    with pytest.raises(ModelError, match="Train it again"):
        NaiveBayes._of(from_record(record)).novelty(mixed[0])
    with pytest.raises(SettingError, match="from 0 to 1"):
        plain.decide(mixed[0], max_novelty=95)


def test_the_command_line_gives_the_same(cli, tmp_path):
    (X, y), new, path = table(600, 0), table(30, 1, [0, 3])[0], tmp_path / "m.nb"
    X.assign(kind=y).to_csv(tmp_path / "train.csv", index=False)
    new.to_csv(tmp_path / "new.csv", index=False)
    cli("train", tmp_path / "train.csv", "-o", path)
    found = [
        *csv.DictReader(io.StringIO(cli("predict", path, tmp_path / "new.csv", "--max-novelty", 0.95).out))
    ]
    novelty = naively.load(path).novelty(new)
    assert_allclose([float(row["novelty"]) for row in found], novelty, atol=1e-4)
    assert [row["prediction"] == "unsure" for row in found] == (novelty > 0.95).tolist()
    assert "height is" in found[novelty.argmax()]["strange"]
