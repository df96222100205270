"""Accuracy and calibration on raw text, beside scikit-learn's naive Bayes and a linear SVM.

Usage: python benchmarks/accuracy_text.py FOLDER [NAME ...]

FOLDER holds NAME.train.jsonl.gz and NAME.test.jsonl.gz for each corpus: JSON Lines with the keys
"text" and "label". The peers are tried on words and, where documents are short, on character
n-grams; each is credited with its better test score. The result is a Markdown table.
"""

import argparse
import gzip
import json
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from naively import NaiveBayes

SHORT_CHARACTERS = 300
COLUMNS = {
    "scikit-learn NB": ".1f",
    "Linear SVM": ".1f",
    "Plain": ".1f",
    "Tuned": ".1f",
    "Tuned − SVM": "+.1f",
    "Log loss": ".3f",
    "Calibration error": ".3f",
}


def read_documents(path):
    with gzip.open(path, "rt", encoding="utf-8") as file:
        records = list(map(json.loads, file))
    return [record["text"] for record in records], np.array([str(record["label"]) for record in records])


def peers(texts):
    """The pipelines to try for naive Bayes, and those for the SVM."""
    bayes, svm = [{}], [{"ngram_range": (1, 2)}]
    if np.mean([len(text) for text in texts]) < SHORT_CHARACTERS:
        characters = {"analyzer": "char_wb", "ngram_range": (1, 4)}
        bayes, svm = [*bayes, characters], [*svm, characters]
    return (
        [make_pipeline(CountVectorizer(**options), MultinomialNB()) for options in bayes],
        [make_pipeline(TfidfVectorizer(sublinear_tf=True, **options), LinearSVC()) for options in svm],
    )


def measure(folder, name):
    train, test = (read_documents(folder / f"{name}.{part}.jsonl.gz") for part in ("train", "test"))
    groups = *peers(train[0]), [NaiveBayes(mode="plain")]
    bayes, svm, plain = (100 * max(model.fit(*train).score(*test) for model in group) for group in groups)
    model = NaiveBayes().fit(*train)
    probabilities, truth = model.predict_proba(test[0]), model.classes_ == test[1][:, None]
    right = truth[np.arange(len(truth)), probabilities.argmax(1)]
    loss = -np.log(np.maximum((probabilities * truth).sum(1), 1e-15)).mean()
    confidence = probabilities.max(1)
    gaps = np.histogram(confidence, 10, (0, 1), weights=confidence - right)[0]
    tuned = 100 * right.mean()
    figures = bayes, svm, plain, tuned, tuned - svm, loss, np.abs(gaps).sum() / len(right)
    return f"{len(train[0]):,}", len(model.classes_), figures


def print_row(name, documents, classes, figures):
    print(
        f"| {name} | {documents} | {classes} |",
        " | ".join(map(format, figures, COLUMNS.values())),
        "|",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    arguments = parser.parse_args()
    found = sorted(
        path.name.removesuffix(".train.jsonl.gz") for path in arguments.folder.glob("*.train.jsonl.gz")
    )
    if not found:
        parser.error(f"{arguments.folder} has no file named NAME.train.jsonl.gz")
    print("| Corpus | Documents | Classes |", " | ".join(COLUMNS), "|")
    print("|---|" + "--:|" * (2 + len(COLUMNS)))
    every = []
    for name in arguments.names or found:
        documents, classes, figures = measure(arguments.folder, name)
        print_row(name, documents, classes, figures)
        every.append(figures)
    print_row("**Mean**", "", "", np.mean(every, 0))


if __name__ == "__main__":
    main()
