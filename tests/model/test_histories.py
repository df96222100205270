"""Any history of learning, forgetting, merging, saving and loading gives the model of one fit."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from numpy.testing import assert_allclose

from naively import DataError, ModelError, NaiveBayes, load
from naively.families.family import known_families

ROWS = 120
RNG = np.random.default_rng(0)
LABELS = RNG.choice(["a", "b", "c", "d"], ROWS, p=[0.45, 0.4, 0.1, 0.05])
WEIGHTS = RNG.choice([1, 1, 1, 2, 0.1, 0.7, 2.5], ROWS)
LEAN = (LABELS == "a") * 1.0


def holed(values, share=0.15):
    return pd.Series(values).mask(RNG.random(ROWS) < share)


def often(value, others):
    """Mostly one value, so that the column is constant in many of the subsets that a history meets."""
    return np.where(RNG.random(ROWS) < 0.85, value, others)


def documents():
    words = [["tea", "jam", "pie", "fig"], ["ham", "egg", "pie", "cod"]]
    return [
        " ".join([*RNG.choice(words[int(lean)], RNG.integers(1, 5)), f"w{RNG.integers(40)}"]) for lean in LEAN
    ]


COLUMNS = {
    "colour": (
        "categorical",
        holed(np.where(RNG.random(ROWS) < 0.6 * LEAN, "red", RNG.choice(list("pqrstu"), ROWS))),
    ),
    "rarely given": ("categorical", holed(RNG.choice(["x", "y"], ROWS), 0.85)),
    "flag": ("bernoulli", holed((RNG.random(ROWS) < 0.2 + 0.5 * LEAN) * 1.0)),
    "mostly true": ("bernoulli", often(True, False)),
    "height": ("gaussian", holed(RNG.normal(LEAN))),
    "offset": ("gaussian", 1e5 + RNG.normal(LEAN)),
    "mostly zero": ("gaussian", often(0, RNG.lognormal(4, 1, ROWS))),
    "mostly a tenth": ("gaussian", often(0.1, RNG.normal(size=ROWS))),
    "rarely measured": ("gaussian", holed(RNG.normal(size=ROWS), 0.85)),
    "shape": ("kernel", holed(RNG.normal(LEAN).round(1))),
    "price": ("lognormal", holed(often(9.99, RNG.lognormal(LEAN)))),
    "calls": ("poisson", holed(RNG.poisson(0.3 + LEAN))),
    **{f"count {n}": ("multinomial", holed(RNG.poisson(0.4 + n * LEAN) * 0.3)) for n in range(3)},
    **{f"other {n}": ("complement", RNG.poisson(0.4 + n * LEAN)) for n in range(2)},
    "note": ("text", holed(documents())),
    "id": ("ignore", holed(np.arange(ROWS))),
}
TABLE = pd.DataFrame({name: values for name, (_, values) in COLUMNS.items()})
FAMILIES = {name: family for name, (family, _) in COLUMNS.items()}
SPARSE = sp.random_array((ROWS, 200), density=0.02, format="csr", rng=RNG)
TEXT = np.array(documents(), object)

CASES = {
    "every family": (TABLE, {"mode": "plain", "families": FAMILIES}),
    "no smoothing": (TABLE, {"mode": "plain", "families": FAMILIES, "alpha": 0}),
    **{
        f"sparse {family}": (SPARSE, {"mode": "plain", "families": family})
        for family in ["multinomial", "complement", "bernoulli", "gaussian", "poisson"]
    },
    **{
        f"{event} text": (TEXT, {"mode": "plain", "text": {"event_model": event, "ngram_range": (1, 2)}})
        for event in ["bernoulli", "complement"]
    },
    "tuned table": (TABLE, {}),
    "tuned families": (TABLE, {"families": FAMILIES}),
    "tuned text": (TEXT, {}),
    "tuned sparse": (SPARSE, {}),
}


def test_the_table_has_every_family():
    assert set(FAMILIES.values()) == set(known_families())


@pytest.mark.parametrize("case", CASES)
def test_any_history_equals_one_fit(case, tmp_path):
    x, options = CASES[case]
    blank = NaiveBayes(**options).fit(x, LABELS).empty_like()
    some_rows = st.lists(st.integers(0, ROWS - 1), min_size=1, max_size=12)

    def batch(rows):
        return {
            "X": x.iloc[rows] if x is TABLE else x[rows],
            "y": LABELS[rows],
            "sample_weight": WEIGHTS[rows],
        }

    def fresh(rows):
        return (
            NaiveBayes(**options).fit(**batch(rows))
            if options.get("mode")
            else blank.empty_like().partial_fit(**batch(rows))
        )

    class History(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.held = list(range(8))
            self.model = fresh(self.held)

        @rule(rows=some_rows)
        def learn(self, rows):
            self.model.partial_fit(**batch(rows))
            self.held += rows

        @precondition(lambda self: self.held)
        @rule(seed=st.integers(0, 1000), share=st.sampled_from([0.1, 0.5, 0.8, 1]))
        def forget(self, seed, share):
            rows, count = (
                np.random.default_rng(seed).permutation(self.held).tolist(),
                int(share * len(self.held)) or 1,
            )
            self.model.forget(**batch(rows[:count]))
            self.held = rows[count:]

        @rule(rows=some_rows, first=st.booleans())
        def merge(self, rows, first):
            other = fresh([*rows, 0]).forget(**batch([0]))
            self.model = other.merge(self.model) if first else self.model.merge(other)
            self.held += rows

        @rule()
        def fail_to_forget(self):
            with pytest.raises(DataError, match="cannot have been learned"):
                self.model.forget(**batch([*self.held, 1]))

        @rule(by_file=st.booleans())
        def save_and_load(self, by_file):
            self.model.save(tmp_path / "model.nb")
            self.model = load(tmp_path / "model.nb") if by_file else pickle.loads(pickle.dumps(self.model))

        @invariant()
        def agrees_with_a_fresh_fit(self):
            if not self.held:
                with pytest.raises(ModelError, match="no rows"):
                    self.model.predict(x)
                return
            expected = fresh(self.held)
            assert self.model.classes_.tolist() == expected.classes_.tolist()
            assert_allclose(self.model.class_count_, expected.class_count_)
            found = self.model.predict_joint_log_proba(x)
            assert_allclose(found, expected.predict_joint_log_proba(x), rtol=1e-5, atol=1e-6)

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "In column|The tuning has grown stale")
        run_state_machine_as_test(
            History, settings=settings(max_examples=4, stateful_step_count=12, phases=[Phase.generate])
        )
