from collections import Counter

import numpy as np
import pytest

from naively.kernels.bags import Bags, count_cells
from naively.kernels.constants import CLASS_BITS
from naively.kernels.spans import owners, pointers
from naively.kernels.threads import limited


@pytest.mark.parametrize("size", [20, 5000], ids=["dense", "sparse"])
@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("kinds", [2, 3], ids=["one weight", "two weights"])
def test_cells_are_counted_as_by_hand(form, size, threads, kinds):
    random = np.random.default_rng(size)
    rows = pointers(random.integers(6, size=4000))
    tokens = random.integers(-1, size, rows[-1], dtype=np.int32)
    codes, weights = random.integers(3, size=4000, dtype=np.int32), random.integers(kinds, size=4000) / 2
    expected = Counter()
    for token, row in zip(tokens.tolist(), owners(rows), strict=True):
        if token >= 0 and weights[row]:
            expected[token << CLASS_BITS | int(codes[row])] += weights[row]
    with limited(threads):
        keys, counts = count_cells(Bags(rows, tokens), size, codes, 3, weights)
    assert list(zip(keys.tolist(), counts.tolist(), strict=True)) == sorted(expected.items())
