"""Tuned mode from fit to predict on the compiled kernels, which small test data would never reach."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import naively
from naively.kernels.dispatch import forcing


@pytest.mark.parametrize(
    "columns", [["age", "colour", "member", "amount", "left", "right"], ["note"]], ids=["table", "text"]
)
def test_a_tuned_model_is_the_same_on_both_forms_of_the_kernels(mixed, columns, tmp_path):
    x, y = mixed[0][columns], mixed[1]
    options = {"families": {"note": "text"} if "note" in columns else None, "n_jobs": 2}
    with forcing("numpy"):
        expected = naively.NaiveBayes(**options).fit(x[:450], y[:450]).predict_proba(x[450:])
    with forcing("compiled"):
        model = naively.NaiveBayes(**options).fit(x[:450], y[:450])
        model.save(tmp_path / "m.nb")
        found = naively.load(tmp_path / "m.nb").predict_proba(x[450:])
        relearned = model.partial_fit(x[450:], y[450:]).forget(x[450:], y[450:]).predict_proba(x[450:])
    # Solvers stop at a tolerance, and text is scored in single precision.
    assert_allclose(found, expected, atol=5e-3)
    assert_allclose(relearned, found, atol=1e-4)
    assert np.mean(model.classes_[found.argmax(1)] == y[450:]) > 0.6


def test_the_compiled_kernels_find_columns_that_tell_only_together():
    left, right = np.random.default_rng(0).uniform(-1, 1, (2, 3000))
    x, y = np.column_stack([left, right]), left * right > 0
    with forcing("compiled"):
        assert naively.NaiveBayes().fit(x[:2000], y[:2000]).score(x[2000:], y[2000:]) > 0.9
