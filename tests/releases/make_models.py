"""Save small models of every family in both modes, with their answers, for later releases to open.

Run it once, in the release that introduces a format: python tests/releases/make_models.py
"""

import json
from pathlib import Path

import numpy as np

from naively import NaiveBayes
from naively.model.persistence import FORMAT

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


def main():
    folder = Path(__file__).with_name(f"format-{FORMAT}")
    folder.mkdir()
    rng = np.random.default_rng(0)
    (rows, y), (new_rows, new_y) = made_up(400, rng), made_up(12, rng)
    weights = rng.choice([0.5, 1, 2], len(y))
    answers = {}
    for name, (columns, options) in MODELS.items():
        table = {column: [row.get(column) for row in rows] for column in columns}
        for mode in "plain", "tuned":
            model = NaiveBayes(mode, **options).fit(table, y, weights)
            file = f"{name} {mode}.nb".replace(" ", "-")
            model.save(folder / file)
            before = model.predict_proba(new_rows).tolist()
            answers[file] = [before, model.partial_fit(new_rows, new_y).predict_proba(new_rows).tolist()]
    expected = {"rows": new_rows, "labels": new_y, "before and after learning them": answers}
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main()
