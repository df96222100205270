"""The default model on tables, beside what a user would pick instead."""

import numpy as np
import pandas as pd
from sklearn.naive_bayes import GaussianNB

from naively import NaiveBayes
from racing.text import begin, race
from racing.timing import fitting, numbers, optional

SMALL = "iris", "heart-c", "credit-g", "wdbc", "vehicle", "soybean", "churn"


def read(options, name):
    table = pd.read_csv(options.data / "tables" / f"{name}.csv.gz", keep_default_na=False, na_values=[""])
    x = table.iloc[:, :-1].set_axis([f"c{i}" for i in range(table.shape[1] - 1)], axis=1)
    return x.astype(dict.fromkeys(x.select_dtypes(exclude="number"), "category")), table.iloc[:, -1].to_numpy(
        str
    )


def run(options):
    if not (lightgbm := optional("lightgbm")) or not begin(options):
        return
    x, y = numbers(1_000_000, 50, 10)
    gaussian, boosting, ours = GaussianNB(), lightgbm.LGBMClassifier(verbose=-1), NaiveBayes()

    def race_fits(job, *tables):
        work = [lambda m=model: [fitting(m, *table)() for table in tables] for model in (boosting, ours)]
        work[1]()
        race(job, "LightGBM", *work)

    ours.fit(x, y)
    race("1M × 50, fit", "`GaussianNB`", fitting(gaussian, x, y), fitting(ours, x, y))
    race("1M × 50, predict", "`GaussianNB`", lambda: gaussian.predict(x), lambda: ours.predict(x))
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 2000)
    race_fits(
        "2,000 × 2,000, fit", (rng.normal(size=(2000, 2000)) + np.outer(y, np.arange(2000) < 50) * 0.3, y)
    )
    race_fits("Seven small tables, fit", *(read(options, name) for name in SMALL))
    race_fits("letter, 26 classes, fit", read(options, "letter"))
    x, y = read(options, "adult")
    race_fits("adult, fit", (x, y))
    race("adult, predict", "LightGBM", lambda: boosting.predict(x), lambda: ours.predict(x))
    codes = x.apply(lambda c: c.cat.codes if c.dtype == "category" else c).to_numpy(float)
    booster, rows = boosting.fit(codes, y).booster_, x[:1000].to_dict("records")
    race(
        "adult, 1,000 single rows",
        "LightGBM's booster",
        lambda: [booster.predict(row, num_threads=1) for row in codes[:1000, None]],
        lambda: [*map(ours.predict_one, rows)],
    )
