import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.datasets import load_iris
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.naive_bayes import GaussianNB

import naively
from naively.evaluation.metrics import Metrics
from naively.model.trainer import Trainer
from naively.tuning.splitter import Ranks, Splitter


@pytest.fixture
def model(cli, golf, tmp_path):
    cli("train", golf, "--plain", "-o", tmp_path / "golf.nb")
    return tmp_path / "golf.nb"


def relabelled(golf, labels):
    table = pd.read_csv(golf)
    return table.assign(**{table.columns[-1]: labels(table.iloc[:, -1])})


def test_a_saved_model(cli, golf, model):
    shown = cli("evaluate", golf, "--model", model).out
    assert "92.9%  95% interval 68.5% to 98.7%" in shown
    assert '64.3%  always answering "Yes"' in shown
    assert json.loads(cli("evaluate", golf, "--model", model, "--json").out)["confusion"] == [[4, 1], [0, 9]]


@pytest.mark.parametrize("folds", [3, 7])
def test_cross_validation_of_sorted_files_matches_scikit_learn(cli, write, folds):
    table = load_iris(as_frame=True).frame
    files = write(table[:70], "a.csv"), write(table[70:], "b.csv")
    found = json.loads(cli("evaluate", *files, "--plain", "--folds", folds, "--seed", 3, "--json").out)
    x, y, ranks = table.iloc[:, :-1], table["target"].to_numpy(), Ranks()
    numbered = ranks.next(y)
    split = PredefinedSplit(Splitter(folds, ranks.totals, 3).of(y, numbered))
    peer = cross_val_predict(GaussianNB(var_smoothing=0), x, y, cv=split, method="predict_proba")
    assert found["log_loss"] == pytest.approx(metrics.log_loss(y, peer))
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(y, peer, multi_class="ovr"))
    assert found["confusion"] == metrics.confusion_matrix(y, peer.argmax(1)).tolist()


def test_no_fold_is_tuned_on_its_own_rows(cli, write, monkeypatch):
    started, scored = {}, []
    start, score = Trainer.start, Metrics.score

    def starting(trainer, settings, sample, drawn):
        started[model := start(trainer, settings, sample, drawn)] = {*sample.x["x"], *drawn.x["x"]}
        return model

    def scoring(card, model, rows, *rest):
        scored.append((started[model], set(rows.number(0))))
        score(card, model, rows, *rest)

    monkeypatch.setattr(Trainer, "start", starting)
    monkeypatch.setattr(Metrics, "score", scoring)
    labels = np.random.default_rng(0).choice(["a", "b", None], 200)
    ran = cli("evaluate", write({"x": np.arange(200) / 4, "y": labels}), "--folds", 3)
    labelled = set(np.flatnonzero(pd.notna(labels)) / 4)
    assert len(scored) == 3
    assert all(sample == labelled - held and held for sample, held in scored)
    assert ran.err.count(f"Skipped {200 - len(labelled)} rows without a label.") == 1


def test_labels_with_a_full_stop(cli, golf, model, write):
    data = write(relabelled(golf, lambda labels: labels + "."))
    ran = cli("evaluate", data, "--model", model)
    assert (ran.status, ran.out) == (1, "")
    assert '"Yes." differs from the model\'s "Yes" only by a full stop' in ran.err
    assert "92.9%" in cli("evaluate", data, "--model", model, "--loose-labels").out


def test_unknown_and_absent_labels_are_named_and_left_out(cli, golf, model, write):
    data = write(relabelled(golf, lambda labels: ["Maybe", None, *labels[2:].str.upper()]))
    ran = cli("evaluate", data, "--model", model, "--json")
    found = json.loads(ran.out)
    assert (found["rows"], found["unlabelled_rows"], found["unknown_labels"]) == (12, 1, {"Maybe": 1})
    assert found["accuracy"] == 11 / 12
    assert '"Maybe" (1 row). Counted as wrong, they would bring the accuracy to 84.6%' in ran.err


def test_weights_count_as_rows(cli, golf, model, write):
    table = pd.read_csv(golf)
    times = np.arange(14) % 3
    weighted = cli("evaluate", write(table.assign(n=times)), "--model", model, "--weight", "n")
    repeated = cli("evaluate", write(table.loc[table.index.repeat(times)]), "--model", model)
    assert (weighted.status, weighted.out) == (0, repeated.out)


def test_many_classes_are_summed_up(cli, write):
    codes = np.arange(151).repeat(4)[:-3]
    values = [f"v{code - (code == 8)}" for code in codes]
    ran = cli(
        "evaluate",
        write({"x": values, "y": [f"c{code}" for code in codes]}),
        "--plain",
        "--alpha",
        0.01,
        "--folds",
        2,
    )
    assert 'Only one row has the label "c150"' in ran.err
    assert "The 15 weakest of 151 classes" in ran.out
    assert ["c8", "c7", "4", "100%"] in map(str.split, ran.out.splitlines())
    assert len(ran.out.splitlines()) < 60


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--model", "m.nb", "--folds", 3, "--plain"], "Leave out --folds, --plain"),
        (["--folds", 15], "Pass --folds 14 or less"),
        (["--loose-labels"], "Name one with --model"),
    ],
)
def test_wrong_calls(cli, golf, flags, message):
    ran = cli("evaluate", golf, *flags)
    assert ran.status == 2
    assert message in ran.err


def test_a_pipe_and_no_heavy_imports(cli, golf):
    code = "from naively.cli.main import run; import sys; run(['evaluate', '-']); print(*sys.modules, file=sys.stderr)"
    done = subprocess.run(
        [sys.executable, "-c", code], input=golf.read_text(), capture_output=True, text=True
    )
    assert done.stdout == cli("evaluate", golf).out != ""
    assert not {"sklearn", "pandas", "scipy", "matplotlib"} & set(done.stderr.split())


def test_python_gives_the_figures_that_the_command_does(cli, model, golf):
    table = pd.read_csv(golf)
    figures = naively.load(model).evaluate(table, table["Play Golf"], costs={"No": 5}).to_json()
    printed = json.loads(cli("evaluate", golf, "--model", model, "--cost", "No=5", "--json").out)
    assert printed == {"target": "Play Golf", "folds": None} | figures
    assert figures["cost"]["mean"] == pytest.approx(5 / 14)
