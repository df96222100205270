"""Cross-validate the default `NaiveBayes()` beside plain mode and other classifiers, with the time of a fit.

Usage: python benchmarks/accuracy_tables.py [FOLDER] [--only NAME ...] [--models NAME ...]

FOLDER holds one .csv or .csv.gz file a table, with a header, the class in the last column, and missing
cells empty. Without it, the tables that ship with scikit-learn are used. Every model gets the same five
stratified folds, of which a table of 4,000 rows or more is scored on two. The result is Markdown.
"""

import argparse
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from naively import NaiveBayes

FOLDS = 5
LARGE_TABLE = 4000
LEAST_PROBABILITY = 1e-6


def encoded(classifier: Any) -> Any:
    """The peer behind what it needs: numbers filled and scaled, categories one-hot."""
    numbers = make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    categories = one_hot, make_column_selector(dtype_exclude="number")
    return make_pipeline(make_column_transformer(numbers, categories), classifier)


def catboost() -> Any:
    from catboost import CatBoostClassifier

    class Categories(CatBoostClassifier):
        def fit(self, X: pd.DataFrame, y: Any) -> Any:
            return super().fit(X, y, cat_features=list(X.select_dtypes(exclude="number")))

    def named_blanks(X: pd.DataFrame) -> pd.DataFrame:
        return X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), str)).fillna(
            dict.fromkeys(X.select_dtypes(exclude="number"), "")
        )

    return make_pipeline(FunctionTransformer(named_blanks), Categories(verbose=0, allow_writing_files=False))


def explainable_boosting() -> Any:
    from interpret.glassbox import ExplainableBoostingClassifier

    return ExplainableBoostingClassifier(n_jobs=-1)


MODELS: dict[str, Callable[[], Any]] = {
    "tuned": NaiveBayes,
    "plain": lambda: NaiveBayes(mode="plain"),
    "logistic": lambda: encoded(LogisticRegression(max_iter=1000)),
    "forest": lambda: encoded(RandomForestClassifier(random_state=0)),
    "boosting": lambda: encoded(HistGradientBoostingClassifier(early_stopping=False, random_state=0)),
    "sklearn-nb": lambda: encoded(GaussianNB()),
    "catboost": catboost,
    "ebm": explainable_boosting,
}


def tables(folder: Path | None, only: list[str]) -> Iterator[tuple[str, pd.DataFrame]]:
    if folder is None:
        for name in only or ["breast_cancer", "digits", "iris", "wine"]:
            yield name, getattr(datasets, f"load_{name}")(as_frame=True).frame
        return
    paths = {path.name.partition(".csv")[0]: path for path in sorted(folder.glob("*.csv*"))}
    if not paths or set(only) - set(paths):
        sys.exit(
            f"{folder} has no .csv or .csv.gz file for {', '.join(set(only) - set(paths)) or 'any table'}."
        )
    for name in only or paths:
        table = pd.read_csv(paths[name], keep_default_na=False, na_values=[""])
        if table.iloc[:, -1].value_counts().max() < FOLDS:
            print(f"Skipping {paths[name]}: its last column is no class.", file=sys.stderr)
        else:
            yield name, table


def cross_validate(make: Callable[[], Any], table: pd.DataFrame) -> tuple[float, float, float]:
    """Accuracy in percent, log loss, and the seconds of the quickest fit."""
    X, y = table.iloc[:, :-1], table.iloc[:, -1].to_numpy(dtype=str)
    folds = list(StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(X, y))
    hits, chances, times = [], [], []
    for train, test in folds[: 2 if len(y) >= LARGE_TABLE else FOLDS]:
        start = time.perf_counter()
        model = make().fit(X.iloc[train], y[train])
        times.append(time.perf_counter() - start)
        probabilities, truth = model.predict_proba(X.iloc[test]), model.classes_ == y[test, None]
        hits.extend(truth[np.arange(len(test)), probabilities.argmax(1)])
        chances.extend((probabilities * truth).sum(1))
    return (
        100 * float(np.mean(hits)),
        float(-np.log(np.maximum(chances, LEAST_PROBABILITY)).mean()),
        min(times),
    )


def print_row(name: str, rows: str, scores: Any) -> None:
    cells = [f"{accuracy:.1f} / {loss:.3f} / {seconds:.2f} s" for accuracy, loss, seconds in scores]
    print("| " + " | ".join([name, rows, *cells]) + " |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--only", nargs="+", default=[], metavar="NAME", help="tables to run")
    parser.add_argument("--models", nargs="+", default=list(MODELS)[:5], choices=MODELS, help="models to run")
    options = parser.parse_args()
    # Rare classes, unseen values and empty columns are part of these tables; each fold would warn of them.
    warnings.simplefilter("ignore", UserWarning)
    print("| " + " | ".join(["Table", "Rows", *options.models]) + " |")
    print("|---|" + "--:|" * (1 + len(options.models)))
    scores = []
    for name, table in tables(options.folder, options.only):
        scores.append([cross_validate(MODELS[model], table) for model in options.models])
        print_row(name, f"{len(table):,}", scores[-1])
    print_row("**Mean**", "", np.mean(scores, 0))


if __name__ == "__main__":
    main()
