"""Cross-validate the AUC of our scorecard beside optbinning's, both in whole points.

Usage: python benchmarks/scorecard.py FOLDER [--only NAME ...] [--bins N] [--repeats N]

FOLDER holds one .csv.gz file a table, with the class last. Both cards get at most `--bins` bins for a
number, no interactions and the same five stratified folds; optbinning is also run with no limit.
"""

import argparse
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold

from naively import NaiveBayes


def ours(X: pd.DataFrame, y: np.ndarray, new: pd.DataFrame, bins: int) -> tuple[np.ndarray, int]:
    card = NaiveBayes(bins=bins, interactions=0).fit(X, y).scorecard()
    return card.score(new), (card.to_frame()["rows"] > 0).sum()


def peer(X: pd.DataFrame, y: np.ndarray, new: pd.DataFrame, bins: int | None) -> tuple[np.ndarray, int]:
    from optbinning import BinningProcess, Scorecard

    numbers = list(X.select_dtypes("number"))
    binning = BinningProcess(
        list(X),
        categorical_variables=[name for name in X if name not in numbers],
        binning_fit_params={name: {"max_n_bins": bins} for name in numbers},
    )
    scale = {"pdo": 20, "odds": 50, "scorecard_points": 600}
    card = Scorecard(binning, LogisticRegression(max_iter=1000), "pdo_odds", scale, rounding=True)
    card.fit(X, y, metric_missing="empirical")
    # Its points fall as the second class grows likelier.
    return -card.score(new), (card.table("detailed")["Count"] > 0).sum()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", default=["credit-g", "adult", "bank-marketing"])
    parser.add_argument("--bins", type=int, default=5)
    parser.add_argument("--repeats", type=int, default=5, help="of the folds, for tables under 4,000 rows")
    options = parser.parse_args()
    cards = {
        "naively": partial(ours, bins=options.bins),
        "optbinning": partial(peer, bins=options.bins),
        "optbinning, no limit": partial(peer, bins=None),
    }
    warnings.simplefilter("ignore")
    print("| Table | Card | AUC | Bins | CPU time to ours |\n|---|---|--:|--:|--:|")
    for name in options.only:
        table = pd.read_csv(options.folder / f"{name}.csv.gz", keep_default_na=False, na_values=[""])
        X, y = table.iloc[:, :-1], pd.factorize(table.iloc[:, -1], sort=True)[0]
        repeats, seconds = options.repeats if len(X) < 4000 else 1, []
        folds = list(RepeatedStratifiedKFold(n_repeats=repeats, random_state=0).split(X, y))
        for title, card in cards.items():
            card(X[::10], y[::10], X[:10])
            start, found = time.process_time(), []
            for train, test in folds:
                scores, bins = card(X.iloc[train], y[train], X.iloc[test])
                found.append((roc_auc_score(y[test], scores), bins))
            seconds.append(time.process_time() - start)
            auc, bins = np.mean(found, 0)
            print(
                f"| {name} | {title} | {auc:.4f} | {bins:.0f} | {seconds[-1] / seconds[0]:.1f} |", flush=True
            )


if __name__ == "__main__":
    main()
