"""Several tags a text: F1 and time beside a linear SVM for each tag and fastText, and memory with 1,000 tags.

Usage: python benchmarks/tags.py [DATA]

DATA is a folder of NAME.train.jsonl.gz and NAME.test.jsonl.gz, with "text" and a list of "labels".
Without it only the memory is measured, on made-up texts. Exits 1 if that needs 2 GB.
"""

import gzip
import importlib.util
import json
import resource
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

from naively import MultiLabelNB

TAGS, TEXTS, NEW_TEXTS, WORDS = 1_000, 100_000, 10_000, 100_000
LIMIT_MB = 2_000


class FastText:
    """One versus all, with word pairs. Its one threshold is the best on a tenth of the rows, held out."""

    def fit(self, texts, flags):
        import fasttext

        held, trained = np.split(np.random.default_rng(0).permutation(len(texts)), [len(texts) // 10])
        lines = (
            " ".join([*(f"__label__{tag}" for tag in np.flatnonzero(flags[row])), self.clean(texts[row])])
            for row in trained
        )
        # Small corpora need more passes.
        epochs = int(np.clip(200_000 // len(texts), 5, 100))
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "train.txt")).write_text("\n".join(lines) + "\n", encoding="utf-8")
            self.model = fasttext.train_supervised(
                str(path), loss="ova", wordNgrams=2, lr=0.5, epoch=epochs, thread=1, verbose=0
            )
        self.width = flags.shape[1]
        found = self.probabilities([texts[row] for row in held])
        self.threshold = max(
            np.arange(0.05, 1, 0.05), key=lambda t: f1_score(flags[held], found > t, average="micro")
        )
        return self

    @staticmethod
    def clean(text):
        return " ".join("".join(c if c.isalnum() else f" {c} " for c in text.lower()).split())

    def probabilities(self, texts):
        found = np.zeros((len(texts), self.width))
        for line, labels, chances in zip(
            found, *self.model.predict([*map(self.clean, texts)], -1), strict=True
        ):
            line[[int(label.removeprefix("__label__")) for label in labels]] = chances
        return found

    def predict(self, texts):
        return self.probabilities(texts) > self.threshold


def read(path):
    with gzip.open(path) as file:
        rows = [*map(json.loads, file)]
    return [row["text"] for row in rows], [row["labels"] for row in rows]


def race(path):
    (texts, tags), (new, truth) = read(path), read(str(path).replace(".train.", ".test."))
    coder = MultiLabelBinarizer()
    flags, truth = coder.fit_transform(tags), coder.transform(truth)
    svm = OneVsRestClassifier(LinearSVC(class_weight="balanced"))
    models = {
        "linear SVM": make_pipeline(TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2)), svm),
        **({"fastText": FastText()} if importlib.util.find_spec("fasttext") else {}),
        "naively": MultiLabelNB(),
    }
    # The first fits load the compiled kernels.
    for _ in range(3):
        models["naively"].fit(texts[:5000], flags[:5000]).predict(new)
    times = []
    for name, model in models.items():
        start = time.process_time()
        found = model.fit(texts, flags).predict(new)
        times.append(time.process_time() - start)
        micro, macro = (100 * f1_score(truth, found, average=way) for way in ("micro", "macro"))
        print(
            f"{path.name.partition('.')[0]:16}{name:12}micro F1 {micro:.1f}  macro F1 {macro:.1f}  "
            f"{times[-1]:.2f} s of CPU, {times[0] / times[-1]:.2f} times the SVM's speed"
        )


def made_up(count, generator, spellings):
    """One to five tags by Zipf's law. Each brings two of its 20 words, and twelve others are anyone's."""
    shares = 1 / np.arange(5, TAGS + 5)
    drawn = generator.choice(TAGS, (count, 5), p=shares / shares.sum())
    topical = (20 ** generator.random((count, 5, 2))).astype(int) * TAGS + drawn[:, :, None]
    common, sizes = (WORDS ** generator.random((count, 12))).astype(int), generator.integers(1, 6, count)
    words = (
        generator.permutation([*own[:n].ravel(), *rest])
        for own, rest, n in zip(topical, common, sizes, strict=True)
    )
    tags = [row[:size] for row, size in zip(drawn.tolist(), sizes, strict=True)]
    return [" ".join(spellings[row]) for row in words], tags


def many_tags(mode):
    generator = np.random.default_rng(0)
    letters = generator.choice(list("etaoinshrdlucmfwypvbgk"), (WORDS, 9))
    spellings = np.array(["".join(row[: generator.integers(4, 10)]) for row in letters], object)
    texts, tags = made_up(TEXTS, generator, spellings)
    start = time.process_time()
    scores = MultiLabelNB(mode).fit(texts, tags).evaluate(*made_up(NEW_TEXTS, generator, spellings))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e6 if sys.platform == "darwin" else 1e6 / 1024
    )
    print(
        f"{TAGS:,} tags, {TEXTS:,} texts, {mode}: {peak:,.0f} MB, {time.process_time() - start:.0f} s of CPU, "
        f"micro F1 {100 * scores.micro_f1:.1f}, macro F1 {100 * scores.macro_f1:.1f}"
    )
    return peak


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    peaks = []
    for mode in "plain", "tuned":
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            peaks.append(pool.submit(many_tags, mode).result())
    for path in sorted(Path(sys.argv[1]).glob("*.train.jsonl.gz")) if sys.argv[1:] else ():
        race(path)
    sys.exit(max(peaks) >= LIMIT_MB)
