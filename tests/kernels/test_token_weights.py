"""Sums of token weights against a matrix product."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from naively.kernels.bags import Bags
from naively.kernels.constants import CLASS_BITS
from naively.kernels.spans import owners, pointers
from naively.kernels.token_weights import DenseWeights, sparse_weights, sum_terms


@pytest.fixture
def documents():
    """Bags of 30 tokens and some unknown ones, and the shrunken count of each token in each."""
    rng = np.random.default_rng(0)
    rows = pointers([0, *rng.integers(0, 40, 20), 0])
    bags, counts = Bags(rows, rng.integers(-1, 30, rows[-1], np.int32)), np.zeros((len(rows) - 1, 31))
    np.add.at(counts, (owners(rows), bags.tokens), 1)
    return bags, counts[:, :30] / np.sqrt(np.maximum(np.diff(rows), 1))[:, None]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("classes", [1, 3, 8, 32, 77])
def test_dense_weights_are_added_to_the_scores(form, documents, classes, dtype):
    bags, counts = documents
    table = np.random.default_rng(1).standard_normal((30, classes), dtype)
    scores = np.ones((len(counts), classes))
    DenseWeights(table).add_to(scores, bags, bags.shrinking)
    assert_allclose(scores, 1 + counts @ table, atol=1e-5)


def test_each_term_of_the_cells_is_summed_apart(form, documents):
    (bags, counts), rng = documents, np.random.default_rng(1)
    terms = rng.normal(size=(3, 30, 5)) * (rng.random((30, 5)) < 0.4)
    tokens, classes = np.nonzero(terms[0])
    layout = sparse_weights(30, 5, tokens << CLASS_BITS | classes, np.ones(len(tokens)))
    batches = [bags.part(slice(0, 9)), bags.part(slice(9, len(counts)))]
    found = np.concatenate([*sum_terms(layout, terms[:, tokens, classes], 3, batches)])
    assert_allclose(found, np.einsum("dt,vtc->dcv", counts, terms), atol=1e-5)
