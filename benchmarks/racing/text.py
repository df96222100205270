"""The default model on short texts beside a TF-IDF SVM, and the mail filter beside bogofilter."""

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from naively import NaiveBayes
from racing.commands import NAIVELY, running
from racing.headline import read_corpus
from racing.timing import best_time, duration, fitting, header, row

SVM_SCRIPT = """import sys, pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC
rows = pd.read_json(sys.argv[1], lines=True)
LinearSVC().fit(TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2)).fit_transform(rows.text), rows.label)"""
WARM_UPS = 3
"""A new installation works in NumPy for its first few seconds."""


def race(job, peer, theirs, ours):
    their_time, our_time = best_time(theirs)[0], best_time(ours)[0]
    row(job, peer, duration(their_time), duration(our_time), f"{their_time / our_time:.2f}×")


def begin(options):
    if options.data is None:
        print("(These races need --data, and are left out.)")
        return False
    header("Job", "Peer", "Its time", "naively", "Speed")
    return True


def run(options):
    if not begin(options):
        return
    corpus = options.data / "texts" / "banking77.train.jsonl.gz"
    texts, y = read_corpus(corpus)
    svm = make_pipeline(TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2)), LinearSVC())
    ours = NaiveBayes()
    for _ in range(WARM_UPS):
        ours.fit(texts, y)
    race("77 intents, fit", "SVM", fitting(svm, texts, y), fitting(ours, texts, y))
    race("77 intents, predict", "SVM", lambda: svm.predict(texts), lambda: ours.predict(texts))

    questions, kinds = read_corpus(options.data / "texts" / "trec.train.jsonl.gz")
    svm.fit(questions, kinds), ours.fit(questions, kinds)
    some = questions[:1000]
    singly = lambda: [svm.predict([text]) for text in some], lambda: [*map(ours.predict_one, some)]
    race("1,000 single texts", "SVM", *singly)

    def first_run():
        with tempfile.TemporaryDirectory() as cache:
            train = [*NAIVELY, "train", corpus, "--target", "label", "-o", Path(cache, "m.nb")]
            subprocess.run(
                train, env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True, capture_output=True
            )

    race(
        "77 intents, first ever run",
        "SVM script",
        running(sys.executable, "-c", SVM_SCRIPT, corpus),
        first_run,
    )


def mail(options):
    """Each filter learns the training mail, and is then started once for one message."""
    if not shutil.which("bogofilter"):
        print("(bogofilter is not installed, and is left out.)")
        return
    if not begin(options):
        return
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(options.data / "mail" / "spamassassin.tar.xz") as corpus:
            corpus.extractall(folder, filter="data")
        ham, spam, model = (Path(folder, name) for name in ("train/ham", "train/spam", "mail.nb"))
        bogofilter = ["bogofilter", "-C", "-d", folder]
        running(*NAIVELY, "mail", "learn", model, "--ham", ham, "--spam", spam)()
        running(*bogofilter, "-n", "-B", ham)()
        running(*bogofilter, "-s", "-B", spam)()
        message = min(Path(folder, "test", "ham").iterdir())

        def judging(*command):
            def call():
                done = subprocess.run([*command, message], capture_output=True)
                assert done.returncode in (0, 1, 2), done.stderr

            return call

        checks = judging(*bogofilter, "-I"), judging(*NAIVELY, "mail", "check", model)
        race("`mail check`, one message", "bogofilter", *checks)
