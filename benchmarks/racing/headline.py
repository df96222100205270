"""The usual jobs, each beside scikit-learn and the fastest other peer."""

import gzip
import json
import re
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import naive_bayes as peer
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from sklearn.svm import LinearSVC

import naively
from racing import timing
from racing.timing import agreement, best_time, duration, fitting, header, optional, ratio, row


class Mlpack:
    def __init__(self, module):
        self.nbc = module.nbc

    def fit(self, x, y):
        self.model = self.nbc(training=x, labels=y, copy_all_inputs=False)["output_model"]
        return self

    def predict(self, x):
        return self.nbc(input_model=self.model, test=x)["predictions"]


class FastText:
    """At its defaults, but with word pairs. Its training file is written outside the timing."""

    def __init__(self, module, folder, texts, y):
        self.train, self.path = module.train_supervised, Path(folder, "train.txt")
        lines = (f"__label__{label} {self.clean(text)}\n" for text, label in zip(texts, y, strict=True))
        self.path.write_text("".join(np.random.default_rng(0).permutation(np.array(list(lines), object))))

    @staticmethod
    def clean(text):
        return text.lower().replace("\n", " ")

    def fit(self, texts, y):
        self.model = self.train(str(self.path), wordNgrams=2, lr=0.5, thread=2, verbose=0)
        return self

    def predict(self, texts):
        return [labels[0][9:] for labels in self.model.predict([self.clean(text) for text in texts])[0]]


class MixedNB:
    """scikit-learn's nearest to a mixed table: GaussianNB on the numbers, CategoricalNB on the rest."""

    def fit(self, x, y):
        self.numbers = list(x.select_dtypes("number"))
        encoder = make_column_transformer(
            (OrdinalEncoder(), [name for name in x if name not in self.numbers])
        )
        self.gaussian = peer.GaussianNB(var_smoothing=0).fit(x[self.numbers], y)
        self.counts = make_pipeline(encoder, peer.CategoricalNB()).fit(x, y)
        return self

    def predict(self, x):
        scores = self.gaussian.predict_joint_log_proba(x[self.numbers]) + self.counts.predict_log_proba(x)
        return self.counts.classes_[(scores - self.counts[-1].class_log_prior_).argmax(1)]


def read_corpus(path):
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines]
    return [row["text"] for row in rows], np.array([str(row["label"]) for row in rows])


def contests(data, folder):
    """Each is the job, the peer's name, the two models, the rows and labels, and the rows to predict."""
    x, y = timing.numbers(1_000_000, 50, 10)
    yield "Gaussian, 1M × 50", "scikit-learn", peer.GaussianNB(), naively.GaussianNB(), x, y, x
    if mlpack := optional("mlpack"):
        yield "Gaussian, 1M × 50", "mlpack", Mlpack(mlpack), naively.GaussianNB(), x, y, x
    x, y = timing.codes(1_000_000, 30, 10)
    yield "Categorical, 1M × 30", "scikit-learn", peer.CategoricalNB(), naively.CategoricalNB(), x, y, x
    x, y = timing.counts(300_000, 100_000, 20)
    for name in "Multinomial", "Bernoulli", "Complement":
        models = (getattr(module, f"{name}NB")() for module in (peer, naively))
        yield f"{name}, sparse 300k × 100k", "scikit-learn", *models, x, y, x
    if data is None:
        return
    table = pd.read_csv(data / "tables" / "adult.csv.gz").fillna("unknown")
    x, y = (pd.concat([part] * 20, ignore_index=True) for part in (table.iloc[:, :-1], table.iloc[:, -1]))
    yield (
        "Mixed pandas frame, 1M rows, plain",
        "scikit-learn",
        MixedNB(),
        naively.NaiveBayes("plain"),
        x,
        y,
        x,
    )
    table = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))
    x, y = table.iloc[:, :-1], table.iloc[:, -1].to_numpy(str)
    yield "adult, tuned", "gradient boosting", HistGradientBoostingClassifier(), naively.NaiveBayes(), x, y, x
    (x, y), (new, _) = (read_corpus(data / "texts" / f"imdb.{part}.jsonl.gz") for part in ("train", "test"))
    counting = make_pipeline(CountVectorizer(), peer.MultinomialNB())
    yield "imdb text, plain", "scikit-learn", counting, naively.NaiveBayes("plain"), x, y, new
    svm = make_pipeline(TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2)), LinearSVC())
    yield "imdb text, tuned", "TF-IDF and linear SVM", svm, naively.NaiveBayes(), x, y, new
    if fasttext := optional("fasttext"):
        yield (
            "imdb text, tuned",
            "fastText",
            FastText(fasttext, folder, x, y),
            naively.NaiveBayes(),
            x,
            y,
            new,
        )


def run(options):
    header("Job", "Peer", "Fit", "Faster", "Predict", "Faster", "Same answers")
    with tempfile.TemporaryDirectory() as folder:
        for job, name, theirs, ours, x, y, new in contests(options.data, folder):
            fits = [best_time(fitting(model, x, y), 3)[0] for model in (theirs, ours)]
            (slow, expected), (quick, found) = (
                best_time(lambda m=m, new=new: m.predict(new)) for m in (theirs, ours)
            )
            gains = fits[0] / fits[1], slow / quick
            same = f"{agreement(found, expected):.2%}"
            row(job, name, duration(fits[1]), ratio(gains[0]), duration(quick), ratio(gains[1]), same)


def single(options):
    """One row at a time."""

    def race(job, name, theirs, ours, rows):
        (slow, expected), (quick, found) = (best_time(lambda f=f: list(map(f, rows))) for f in (theirs, ours))
        best = [
            [max(p, key=p.get) if isinstance(p, dict) else p.argmax() for p in ps] for ps in (found, expected)
        ]
        row(job, name, duration(quick / len(rows)), ratio(slow / quick), f"{agreement(*best):.1%}")

    header("Job", "Peer", "A row", "Faster", "Same answers")
    x, y = timing.numbers(20_000, 50, 10)
    theirs, ours = (module.GaussianNB().fit(x, y).predict_proba for module in (peer, naively))
    race("`GaussianNB.predict_proba`, 50 numbers", "scikit-learn", theirs, ours, list(x[:500, None]))
    if not (river := optional("river.naive_bayes")):
        return
    rows = [{f"x{j}": value for j, value in enumerate(values)} for values in x[:, :14].tolist()]
    theirs = river.GaussianNB()
    for values, label in zip(rows, y.tolist(), strict=True):
        theirs.learn_one(values, label)
    for mode in "plain", "tuned":
        ours = naively.NaiveBayes(mode).fit(rows, y).predict_one
        race(
            f"`predict_one`, a dict of 14 numbers, {mode}",
            "river",
            theirs.predict_proba_one,
            ours,
            rows[:500],
        )
    if options.data is None:
        return
    from river.feature_extraction import BagOfWords

    texts, y = read_corpus(options.data / "texts" / "imdb.train.jsonl.gz")
    texts, y = [" ".join(text.split()[:20]) for text in texts], y.tolist()
    theirs = BagOfWords(strip_accents=False, tokenizer=re.compile(r"\w\w+").findall) | river.MultinomialNB()
    for text, label in zip(texts, y, strict=True):
        theirs.learn_one(text, label)
    for mode in "plain", "tuned":
        ours = naively.NaiveBayes(mode).fit(texts, y).predict_one
        race(
            f"`predict_one`, a text of 20 words, {mode}",
            "river",
            theirs.predict_proba_one,
            ours,
            texts[::100],
        )
