import io

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import naively
from naively import NaiveBayes, SettingError


@pytest.fixture
def started(cli, topics, tmp_path, monkeypatch):
    """A model of 15 labels, and a file in which the other rows have none."""
    monkeypatch.chdir(tmp_path)
    topics.assign(topic=topics.topic.where(topics.index < 15))[:200].to_csv("all.csv", index=False)
    assert cli("train", "all.csv", "--ignore", "id", "--family", "text=text", "-o", "m.nb").status == 0


def test_one_row_is_picked_from_each_cluster_of_doubt():
    model = NaiveBayes("plain").fit(["good", "bad"], ["yes", "no"])
    clusters = [f"{theme} {n}" for theme in ("red green blue", "one two three") for n in "abcde"]
    assert sorted(model.suggest([*clusters, "good good", "bad bad"], 2) // 5) == [0, 1]


def test_copies_and_empty_rows_are_never_suggested():
    model = NaiveBayes("plain").fit(["good", "bad"], ["yes", "no"])
    assert sorted(model.suggest(["so so", None, "So, so!", "", "so so", "good"], 10)) == [0, 5]
    assert len(model.suggest([], 3)) == len(model.suggest(["so"], 0)) == 0
    with pytest.raises(SettingError, match="whole number"):
        model.suggest(["so"], -1)


def test_rows_of_a_table_come_from_its_most_uncertain(model, mixed):
    second, first = np.sort(model.predict_proba(mixed[0]))[:, -2:].T
    chosen = model.suggest(mixed[0], 10)
    assert len(set(chosen)) == 10
    assert set(chosen) <= set(np.argsort(first - second)[:150])


def test_sparse_rows_are_compared_by_their_entries():
    X = sparse.csr_array([[3, 0, 0], [0, 3, 0], [1, 1, 0], [1, 1, 0], [0, 0, 0]])
    assert sorted(NaiveBayes("plain").fit(X[:2], ["a", "b"]).suggest(X, 5)) == [0, 1, 2]


def test_learn_takes_back_the_filled_file(cli, started, topics):
    assert cli("suggest", "m.nb", "all.csv", "-n", 8, "-o", "next.csv").status == 0
    found, model = pd.read_csv("next.csv"), naively.load("m.nb")
    assert list(found) == ["id", "text", "guess", "confidence", "topic"]
    assert found.topic.isna().all()
    assert list(found.id) == list(topics.id[15 + model.suggest(topics[15:200], 8)])
    assert list(found.guess) == list(model.predict(found))
    found.assign(topic=found.guess.where(found.index < 5)).to_csv("next.csv", index=False)
    assert cli("learn", "m.nb", "next.csv").status == 0
    assert naively.load("m.nb").class_count_.sum() == 20
    assert "20 rows" in cli("train", "all.csv", "next.csv", "-o", "new.nb").err
    again = pd.read_csv(io.StringIO(cli("suggest", "m.nb", "all.csv", "-n", 500, "--skip", "next.csv").out))
    assert set(again.id) == set(topics.id[15:200]) - set(found.id)


def test_labelling_saves_each_answer_and_resumes(cli, started, monkeypatch):
    def label(*lines):
        monkeypatch.setattr("sys.stdin", io.StringIO("".join(f"{line}\n" for line in lines)))
        assert cli("label", "m.nb", "all.csv").status == 0
        model = naively.load("m.nb")
        return pd.read_csv("m.labels.csv"), dict(zip(model.classes_, model.class_count_, strict=True))

    answers, counts = label("Art", "", "sport", "/undo", "fod", "n", "food", "music", "y", "/quit")
    assert list(answers.topic) == ["art", "food", "music"]
    assert counts == {"art": 6, "food": 6, "music": 1, "sport": 5}
    later, counts = label(*["1"] * 12)
    assert later[:3].equals(answers)
    assert (later.id.nunique(), sum(counts.values())) == (15, 30)
