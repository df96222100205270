"""Save small models of every family and feature, with their answers, for later releases to open.

Run it once, in the release that introduces a format: python tests/releases/make_models.py [FOLDER]
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from scipy import sparse

from naively import MultiLabelNB, NaiveBayes
from naively.model.persistence import FORMAT

MAIL = Path(__file__).parents[2] / "examples" / "mail"
WORDS = np.array(
    [f"{start}{end}" for start in ("ba", "ko", "mu", "zé") for end in ("la", "ri", "to", "ne", "su")]
)
FAMILIES = {
    **{
        name: name
        for name in ("categorical", "bernoulli", "gaussian", "lognormal", "poisson", "kernel", "ignore")
    },
    **{f"{name} {n}": name for name in ("multinomial", "complement") for n in (1, 2)},
    "text": "text",
}
INFERRED = ["categorical", "bernoulli", "gaussian", "kernel", "date", "left", "right"]
MODELS = {
    "every family": (list(FAMILIES), {"families": FAMILIES}),
    "inferred": (INFERRED, {"priors": {"a": 0.5, "b": 0.3, "c": 0.2}}),
    "text": (["text"], {"families": "text"}),
    "text options": (
        ["text"],
        {"families": "text", "text": {"event_model": "bernoulli", "ngram_range": (1, 2)}},
    ),
}


def made_up(count, rng):
    y = rng.integers(0, 3, count)
    left = rng.integers(0, 3, count)
    columns = {
        "categorical": np.array(list("pqrs"))[np.minimum(rng.poisson(y), 3)],
        "bernoulli": rng.random(count) < (y + 1) / 4,
        "gaussian": rng.normal(y).round(3),
        "lognormal": rng.lognormal(y / 2).round(3) + 0.001,
        "kernel": rng.normal(y * rng.choice([-2, 2], count)).round(1),
        "ignore": rng.integers(0, 99, count),
        "date": (np.datetime64("2020-01-01") + rng.poisson(20 + 3 * y)).astype(str),
        "left": np.array(list("xyz"))[left],
        "right": np.array(list("xyz"))[(left + y * (rng.random(count) < 0.7)) % 3],
        "text": np.array([" ".join(WORDS[(rng.poisson(5, 6) + 2 * c) % len(WORDS)]) for c in y]),
        **{name: rng.poisson(1 + y) for name in ("poisson", "multinomial 1", "complement 1")},
        **{name: rng.poisson(2, count) for name in ("multinomial 2", "complement 2")},
    }
    rows = [
        {name: cells[i].item() for name, cells in columns.items() if rng.random() > 0.05}
        for i in range(count)
    ]
    return rows, np.array(list("abc"))[y].tolist()


def flagged(count, rng):
    """Two classes: the parity of three flags, or a high amount."""
    flags, amount = rng.integers(0, 2, (3, count)), rng.normal(size=count).round(2)
    y = np.where((flags.sum(0) % 2 == 1) | (amount + rng.normal(size=count) / 2 > 1), "yes", "no")
    rows = [
        {"p": "ab"[p], "q": "ab"[q], "r": "ab"[r], "amount": x, "fee": round(x + rng.normal() / 2, 2)}
        for p, q, r, x in zip(*flags.tolist(), amount.tolist(), strict=True)
    ]
    return rows, y.tolist()


def cases(rng):
    """Each file's name and model, with new rows and their labels."""
    (rows, y), new = made_up(400, rng), made_up(12, rng)
    weights = rng.choice([0.5, 1, 2], len(y))

    def table(columns, rows=rows):
        return {column: [row.get(column) for row in rows] for column in columns}

    tags, new_tags = (
        [[label, *["flagged"] * row.get("bernoulli", 0)] for row, label in zip(*part, strict=True)]
        for part in ((rows, y), new)
    )
    for mode in "plain", "tuned":
        for name, (columns, options) in MODELS.items():
            yield f"{name} {mode}", NaiveBayes(mode, **options).fit(table(columns), y, weights), *new
        tagger = MultiLabelNB(mode, families={"text": "text"})
        yield f"tags {mode}", tagger.fit(table(["text", "bernoulli", "gaussian"]), tags), new[0], new_tags
        texts = table(["text"])["text"]
        few = NaiveBayes(mode, families="text")
        few.fit({"text": texts[:36]}, y[:36], unlabelled={"text": texts[36:]})
        yield f"unlabelled {mode}", few, *new

    early = [(row, label) for row, label in zip(rows, y, strict=True) if label != "c"]
    late = [row for row, label in zip(rows, y, strict=True) if label == "c"][:30]
    model = NaiveBayes().fit(table(INFERRED, [row for row, _ in early]), [label for _, label in early])
    yield "late class tuned", model.partial_fit(table(INFERRED, late), ["c"] * len(late)), *new

    counts = sparse.csr_array(rng.poisson(0.1 + 0.4 * (np.arange(30) % 3 == rng.integers(0, 3, (412, 1)))))
    labels = (counts @ (np.arange(30)[:, None] % 3 == np.arange(3))).argmax(1).tolist()
    model = NaiveBayes().fit(counts[:400], labels[:400])
    yield "sparse tuned", model, counts[400:].toarray().tolist(), labels[400:]

    (whole, y), (new_rows, new_y) = flagged(600, rng), flagged(12, rng)
    # Training saw no blank, so these are marginalised: some left out, and some given as None.
    for place, row in enumerate(new_rows[:5]):
        del row[list(row)[place]]
    new_rows[5]["amount"] = new_rows[6]["p"] = None
    for name, options, groups in (
        ("triple", {"interactions": [("p", "q", "r")]}, None),
        ("monotonic", {"monotonic_cst": {"amount": 1}, "bins": {"amount": 4, "fee": [-1, 0, 1]}}, None),
        ("groups", {"class_weight": {"yes": 3}}, np.arange(len(y)) // 3),
    ):
        yield f"{name} tuned", NaiveBayes(**options).fit(whole, y, groups=groups), new_rows, new_y


def answers(model, rows, labels):
    """What a model file promises. The model learns the rows."""
    found = {"probabilities": model.predict_proba(rows).tolist()}
    if isinstance(model, MultiLabelNB):
        found["thresholds"] = model.thresholds_.tolist()
    else:
        found["novelty"] = model.novelty(rows).tolist()
    return found | {"after learning": model.partial_fit(rows, labels).predict_proba(rows).tolist()}


def mail_filter(path):
    """Its verdict on a new message. That is copied beside it, since `examples` may change."""
    boxes = [f"--{label}={MAIL / label}.mbox" for label in ("ham", "spam")]
    command = [sys.executable, "-m", "naively", "mail"]
    subprocess.run([*command, "learn", path, *boxes], check=True)
    message = shutil.copy(MAIL / "new.eml", path.with_name("message.eml"))
    checked = subprocess.run([*command, "check", path, message], check=True, capture_output=True, text=True)
    return checked.stdout.split("\t")[:2]


def main(folder):
    folder.mkdir()
    expected = {"mail.filter": mail_filter(folder / "mail.filter")}
    for name, model, rows, labels in cases(np.random.default_rng(0)):
        model.save(path := folder / f"{name}.nb".replace(" ", "-"))
        expected[path.name] = {"rows": rows, "labels": labels, "answers": answers(model, rows, labels)}
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_name(f"format-{FORMAT}"))
