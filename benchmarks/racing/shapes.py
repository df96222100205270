"""The drop-in classes on inputs of very different shapes, beside scikit-learn."""

from contextlib import nullcontext

import numpy as np
from sklearn import naive_bayes as peer

import naively
from naively.kernels.threads import limited
from racing.timing import agreement, best_time, codes, counts, fitting, header, numbers, ratio, row

SHAPES = {
    "100 rows": (100, 20, 3),
    "10,000 rows": (10_000, 20, 3),
    "10M rows, 5 columns, 2 classes": (10_000_000, 5, 2),
    "1,000 classes": (10_000, 20, 1_000),
    "5,000 columns": (3_000, 5_000, 5),
    "float32 or int32": (200_000, 50, 10),
    "Fortran order or CSC": (200_000, 50, 10),
    "one thread": (200_000, 50, 10),
}
KINDS = {
    "Gaussian": ("GaussianNB", numbers),
    "Categorical": ("CategoricalNB", codes),
    "Multinomial, dense": ("MultinomialNB", lambda *shape: (np.abs((made := numbers(*shape))[0]), made[1])),
    "Multinomial, sparse": ("MultinomialNB", lambda n, d, k: counts(n, 200 * d, k, min(d, 100))),
}


def reshaped(x, shape):
    if shape.startswith("float32"):
        return x.astype(np.float32 if x.dtype.kind == "f" else np.int32)
    if shape.startswith("Fortran"):
        return np.asfortranarray(x) if isinstance(x, np.ndarray) else x.tocsc()
    return x


def race(name, x, y):
    models = [getattr(module, name)() for module in (peer, naively)]
    fits = [best_time(fitting(model, x, y), 0.4)[0] for model in models]
    (slow, expected), (quick, found) = (best_time(lambda m=m: m.predict(x), 0.4) for m in models)
    same = agreement(found, expected)
    return f"{ratio(fits[0] / fits[1])} / {ratio(slow / quick)}" + f" ({same:.2%} alike)" * (same < 0.9999)


def run(options):
    header("Times faster: fit / predict", *KINDS)
    for shape, size in SHAPES.items():
        cells = []
        for name, make in KINDS.values():
            x, y = make(*size)
            with limited(1) if shape == "one thread" else nullcontext():
                cells.append(race(name, reshaped(x, shape), y))
        row(shape, *cells)
