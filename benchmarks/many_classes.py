"""Peak memory with 5,000 classes and 200,000 words, where one dense table would take 8 GB.

Usage: python benchmarks/many_classes.py

Each mode trains and predicts in a process of its own. Exits 1 if either needs 2 GB.
"""

import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

from naively import NaiveBayes

CLASSES, WORDS = 5_000, 200_000
DOCUMENTS, NEW_DOCUMENTS = 50_000, 10_000
TOPIC_WORDS, COMMON_WORDS = 12, 38
LIMIT_MB = 2_000


def documents(count, generator):
    """Each class has 40 words of its own, and every document has many more that follow Zipf's law."""
    labels, own = np.arange(count) % CLASSES, WORDS // CLASSES
    turns = np.arange(count)[:, None] // CLASSES * TOPIC_WORDS + np.arange(TOPIC_WORDS)
    topical = turns % own * CLASSES + labels[:, None]
    common = (WORDS ** generator.random((count, COMMON_WORDS))).astype(int)
    words = generator.permuted(np.hstack([topical, common]), axis=1)
    return [" ".join(f"w{word}" for word in row.tolist()) for row in words], labels


def run(mode):
    generator = np.random.default_rng(0)
    model = NaiveBayes(mode=mode).fit(*documents(DOCUMENTS, generator))
    accuracy = model.score(*documents(NEW_DOCUMENTS, generator))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return accuracy, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def main():
    print(f"{CLASSES:,} classes, {WORDS:,} words, {DOCUMENTS:,} documents; {NEW_DOCUMENTS:,} predicted")
    peaks = []
    for mode in "plain", "tuned":
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            accuracy, peak = process.submit(run, mode).result()
        print(f"{mode}: {accuracy:.1%} right, peak memory {peak:,.0f} MB")
        peaks.append(peak)
    return int(max(peaks) >= LIMIT_MB)


if __name__ == "__main__":
    sys.exit(main())
