"""Blank columns that training always had, and compare the default model with one fitted without them.

Usage: python benchmarks/missing_columns.py [FOLDER] [--only NAME ...]

FOLDER is as for accuracy_tables.py. A third of each table is held out. The costliest column is the one
whose loss raises the log loss most; "half" is every other column. The result is Markdown.
"""

import argparse
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from accuracy_tables import tables
from sklearn.model_selection import train_test_split

from naively import NaiveBayes

MOST_HELD_OUT = 3000


def compared(X: Any, y: Any) -> list[float]:
    """Points of accuracy behind a new fit for each case, and the time of half-blank rows over whole ones'."""
    old, new, labels, truth = train_test_split(
        X, y, test_size=min(len(y) // 3, MOST_HELD_OUT), random_state=0
    )
    model, whole = NaiveBayes().fit(old, labels), list(X.columns[X.notna().all()])

    def blanked(lost: list[str]) -> Any:
        return new.assign(**dict.fromkeys(lost, np.nan))

    def behind(lost: list[str]) -> float:
        refitted = NaiveBayes().fit(old.drop(columns=lost), labels)
        return 100 * (refitted.score(new, truth) - model.score(blanked(lost), truth))

    def seconds(rows: Any) -> float:
        start = time.process_time()
        model.predict_proba(rows)
        return time.process_time() - start

    costliest = max(whole, key=lambda column: model.evaluate(blanked([column]), truth).log_loss)
    return [behind([costliest]), behind(whole[::2]), seconds(blanked(whole[::2])) / seconds(new)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--only", nargs="+", default=[])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| Table | Costliest column: points behind | Half: points behind | Half: time over whole rows |")
    print("|---|---|---|---|")
    found = []
    for name, table in tables(options.folder, options.only):
        X, y = table.iloc[:, :-1], table.iloc[:, -1].to_numpy(dtype=str)
        if X.notna().all().sum() > 1:
            found.append(compared(X, y))
            print(f"| {name} | " + " | ".join(f"{x:.1f}" for x in found[-1]) + " |", flush=True)
    print("| Mean | " + " | ".join(f"{x:.1f}" for x in np.mean(found, 0)) + " |")


if __name__ == "__main__":
    main()
