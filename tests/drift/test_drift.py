import json
import shlex

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from naively import DataError, NaiveBayes

modes = pytest.mark.parametrize("mode", ["plain", "tuned"])


def customers(n, seed, leaving=0.15):
    random = np.random.default_rng(seed)
    y = random.random(n) < leaving
    age = random.normal(40 + 12 * y, 10)
    columns = {
        "age": age,
        "months": 12 * age + random.normal(0, 5, n),
        "refund": (random.random(n) < 0.02) * random.lognormal(5, 1, n),
        "plan": np.where(random.random(n) < 0.3 + 0.4 * y, "free", "paid"),
        "town": [f"town {number}" for number in random.zipf(1.3, n)],
        "member": random.random(n) < 0.5,
    }
    return pd.DataFrame(columns), np.where(y, "will leave", "stays")


def messages(n, seed, extra=""):
    random = np.random.default_rng(seed)
    y = random.integers(0, 2, n)
    words = [[f"w{c * (k % 2)}x{k}" for k in random.zipf(1.4, 12)] for c in y]
    return [" ".join(row) + extra for row in words], y


@pytest.fixture(scope="module", params=["plain", "tuned"])
def churn(request):
    return NaiveBayes(request.param, families={"town": "categorical"}).fit(*customers(4000, 0))


@pytest.mark.parametrize("size", [1, 5, 25, 200, 3000])
def test_more_of_the_same_raises_no_alarm(churn, size):
    assert not any(churn.drift(customers(size, seed)[0]).alarm for seed in range(1, 6))


def test_every_family_is_followed(model, mixed):
    found = model.drift(mixed[0])
    assert (set(found.columns), found.alarm) == (set(mixed[0]) - {"id"}, False)
    changed = {name: mixed[0][name] * 3 + 1 for name in ("amount", "calls", "score", "reds")}
    changed["joined"] = mixed[0]["joined"] + pd.Timedelta(days=300)
    assert set(model.drift(mixed[0].assign(**changed)).drifted) == set(changed)


def test_psi_by_hand_with_blanks_as_a_cell():
    old, new = (
        {"plan": ["free"] * a + ["paid"] * b + [None] * c} for a, b, c in [(50, 40, 10), (20, 40, 40)]
    )
    found = NaiveBayes("plain").fit(old, [0, 1] * 50).drift(new)
    assert_allclose(found.columns["plan"], 0.3 * np.log(50 / 20) + 0.3 * np.log(40 / 10))
    assert found.details[0].change == "blank went from 10.0% to 40.0%"


@pytest.mark.parametrize(
    ("column", "change", "words"),
    [
        ("age", lambda x: x + 8, "mean went from 4"),
        ("age", lambda x: x * 1000, "Check the units"),
        ("age", lambda x: 42 + 3 * (x - 42), "went from"),
        ("age", lambda x: x.mask(x.index % 2 == 0), "blank went from 0% to 50.0%"),
        ("plan", lambda x: x.replace("paid", "payd"), 'did you mean "paid"?'),
        ("member", lambda x: x | (x.index % 2 == 0), "True went from"),
    ],
)
def test_the_changed_column_is_named_first_with_its_change(churn, column, change, words):
    X = customers(500, 1)[0]
    found = churn.drift(X.assign(**{column: change(X[column])}))
    assert found.drifted == [*found.columns][:1] == [column]
    assert words in str(found)


def test_class_shares_are_found_and_the_priors_correct_for_them(churn, cli, tmp_path):
    X, y = customers(4000, 1, leaving=0.45)
    found = churn.drift(X)
    assert (found.classes_shifted, found.explained) == (True, True)
    assert not churn.drift(X.assign(age=X["age"] + 30)).explained
    assert_allclose(found.class_shares["will leave"], np.mean(y == "will leave"), atol=0.04)
    churn.save(path := tmp_path / "m.nb")
    X.to_csv(data := tmp_path / "new.csv", index=False)
    flags = shlex.split(cli("drift", path, data).out.splitlines()[-1])
    cli("predict", path, data, *flags, "-o", tmp_path / "out.csv")
    corrected = pd.read_csv(tmp_path / "out.csv")["p_will leave"].mean()
    assert abs(corrected - 0.45) < 0.05 < abs(churn.predict_proba(X)[:, 1].mean() - 0.45)


def test_priors_that_were_set_on_purpose_raise_no_alarm():
    model = NaiveBayes(priors="uniform").fit(*customers(3000, 0))
    assert not any(model.drift(customers(2000, 1, share)[0]).classes_shifted for share in (0.15, 0.5))


def test_batches_give_what_the_whole_gives(churn):
    X = customers(900, 1)[0]
    whole, parts = churn.drift(X), churn.drift(X[start : start + 200] for start in range(0, 900, 200))
    assert parts.columns == pytest.approx(whole.columns)
    assert parts.class_shares == pytest.approx(whole.class_shares)
    with pytest.raises(DataError, match="no rows"):
        churn.drift(X[:0])


@modes
def test_text_tells_its_unknown_and_risen_words(mode):
    model = NaiveBayes(mode).fit(*messages(1500, 0))
    same, changed = (model.drift(iter(messages(300, 1, extra)[0])) for extra in ("", " outage w0x30"))
    assert (same.alarm, same.details[0].risen, changed.drifted) == (False, [], ["text"])
    assert_allclose(*same.details[0].unknown[1:], atol=0.02)
    assert {word.name for word in changed.details[0].risen} == {"outage", "w0x30"}
    assert not model.drift([f"w1x1 new{n} fresh{n}" for n in range(300)]).explained
    assert model.drift([None] * 50).details[0].change == "blank went from 0% to 100%"


@pytest.mark.parametrize("family", ["multinomial", "bernoulli", "gaussian"])
def test_sparse_rows_give_what_dense_ones_do(family):
    old, new = np.random.default_rng(0).poisson(0.3, (2, 500, 6))
    new[:, 4] += 2
    model = NaiveBayes("plain", families=family).fit(sparse.csr_array(old), [0, 1] * 250)
    found = model.drift(sparse.csr_array(new))
    assert (found.drifted, found.columns) == (["x5"], pytest.approx(model.drift(new).columns))


def test_the_command_gives_json_a_status_and_a_page(churn, cli, tmp_path):
    churn.save(path := tmp_path / "m.nb")
    (X := customers(300, 1)[0]).to_csv(same := tmp_path / "same.csv", index=False)
    X.assign(plan="<script>").to_csv(changed := tmp_path / "changed.csv", index=False)
    assert [cli("drift", path, same, "--fail-on-drift").status, cli("drift", path, changed).status] == [0, 0]
    ran = cli("drift", path, changed, "--fail-on-drift", "--json", "-o", page := tmp_path / "drift.html")
    assert (ran.status, json.loads(ran.out)["drifted"]) == (3, ["plan"])
    assert (page.read_text().count("<figure"), "<script" in page.read_text()) == (7, False)
