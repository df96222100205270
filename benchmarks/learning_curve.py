"""Accuracy by the number of labels, beside a TF-IDF SVM and logistic regression on the same embeddings.

Usage: python benchmarks/learning_curve.py FOLDER NAME

FOLDER is as for accuracy_text.py. The labelled texts are drawn from a pool, whose other texts are the
unlabelled ones. "All three" starts from the same first labels and suggests the rest. Logistic regression
is credited with its best test score over three penalties. Needs the extra `embed`, and downloads the encoder.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
from accuracy_text import read_documents
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from naively import NaiveBayes
from naively.data.encoder import open_encoder

COLUMNS = "TF-IDF SVM", "naively", "+ unlabelled", "Logistic on embeddings", "+ encoder", "All three"
BATCH = 50


def shuffled(path, most):
    texts, labels = read_documents(path)
    order = np.random.default_rng(0).permutation(len(labels))[:most]
    return np.array(texts, object)[order], labels[order]


def curve(X, y, test, sizes, encoder):
    """A row of accuracies for each size. The first rows of X are the labelled ones."""

    def fit(rows, unlabelled=False, **text):
        rest = np.delete(X, rows) if unlabelled else None
        return NaiveBayes(text=text).fit(X[rows], y[rows], unlabelled=rest)

    embed, chosen = open_encoder(encoder).embed, np.arange(sizes[0])
    for size in sizes:
        while len(chosen) < size:
            rest, n = np.delete(np.arange(len(y)), chosen), max(BATCH, len(chosen) // 4)
            picked = fit(chosen, encoder=encoder).suggest(X[rest], min(n, size - len(chosen)))
            chosen = np.append(chosen, rest[picked])
        rows = np.arange(size)
        svm = make_pipeline(TfidfVectorizer(sublinear_tf=True), LinearSVC()).fit(X[rows], y[rows])
        logistic = [LogisticRegression(C=c, max_iter=1000).fit(embed(X[rows]), y[rows]) for c in (1, 10, 100)]
        yield [
            *(model.score(*test) for model in (svm, fit(rows), fit(rows, True))),
            max(model.score(embed(test[0]), test[1]) for model in logistic),
            *(
                model.score(*test)
                for model in (fit(rows, encoder=encoder), fit(chosen, True, encoder=encoder))
            ),
        ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("name")
    parser.add_argument("--sizes", type=int, nargs="+", default=[50, 100, 200, 400, 800])
    parser.add_argument("--pool", type=int, default=3000)
    parser.add_argument("--test", type=int, default=1000)
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--encoder", default="Xenova/all-MiniLM-L6-v2")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    X, y = shuffled(options.folder / f"{options.name}.train.jsonl.gz", options.pool)
    test = shuffled(options.folder / f"{options.name}.test.jsonl.gz", options.test)
    orders = [np.random.default_rng(seed).permutation(len(y)) for seed in range(options.draws)]
    curves = [list(curve(X[order], y[order], test, options.sizes, options.encoder)) for order in orders]
    print("| Labels |", " | ".join(COLUMNS), "|\n|" + "---:|" * (1 + len(COLUMNS)))
    for size, row in zip(options.sizes, 100 * np.mean(curves, 0), strict=True):
        print(f"| {size} |", " | ".join(f"{accuracy:.1f}" for accuracy in row), "|")


if __name__ == "__main__":
    main()
