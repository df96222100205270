"""Dual coordinate descent against LIBLINEAR."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.svm import LinearSVC

from naively.kernels.bags import Bags
from naively.kernels.constants import INTERCEPT_VARIANCE
from naively.kernels.linear_svm import TokenFeatures, descend
from naively.kernels.spans import pointers


@pytest.mark.parametrize("classes", [2, 9, 19])
def test_it_converges_to_the_linear_svm(form, classes):
    generator = np.random.default_rng(0)
    present, codes = generator.random((2, 45, 8)) < 0.4, np.arange(45) % classes
    views = [Bags(pointers(view.sum(1)), np.nonzero(view)[1].astype(np.int32)) for view in present]
    features = TokenFeatures.of(views, [np.arange(8), np.array([-1, *range(8, 15)])])
    variances = generator.uniform(0.2, 2, (15, classes)).astype(np.float32)
    weights, intercepts = descend(
        features, codes, np.full(45, 0.5), variances, generator.integers(45, size=4000)
    )

    x = np.delete(np.hstack(present / np.sqrt(np.maximum(present.sum(2, keepdims=True), 1))), 8, 1)
    for c, roots in enumerate(np.sqrt(variances.T)):
        peer = LinearSVC(tol=1e-8, intercept_scaling=INTERCEPT_VARIANCE**0.5).fit(x * roots, codes == c)
        assert_allclose(weights[:, c], peer.coef_[0] * roots, atol=1e-3)
        assert_allclose(intercepts[c], peer.intercept_[0], atol=1e-3)
