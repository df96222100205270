"""`train --multi-label`, and each command on the model that it writes."""

import csv
import io
import json

import polars as pl
import pytest
from numpy.testing import assert_allclose

import naively
from naively import MultiLabelNB, NaiveBayes, NaivelyWarning
from naively.serve.protocol import Question

TEXTS = [
    f"{a} and {b} about order n{n}"
    for n in range(30)
    for a in ("refund", "hello")
    for b in ("parcel", "thanks")
]
TAGS = [["billing"] * ("refund" in text) + ["late post"] * ("parcel" in text) for text in TEXTS]


def write(path, tags=TAGS, texts=TEXTS, mark=";"):
    pl.DataFrame({"text": texts, "tags": [mark.join(own) or None for own in tags]}).write_csv(path)
    return path


def table(ran):
    assert ran.status == 0, ran.err
    return list(csv.DictReader(io.StringIO(ran.out)))


@pytest.fixture
def data(tmp_path):
    return write(tmp_path / "tickets.csv")


@pytest.fixture
def model(cli, data, tmp_path):
    ran = cli("train", data, "--multi-label", "-o", tmp_path / "m.nb")
    assert "2 tags, from 120 rows" in ran.err
    return tmp_path / "m.nb"


def test_every_format_gives_pythons_model(cli, tmp_path):
    frame = pl.DataFrame({"text": TEXTS, "tags": TAGS})
    frame.write_ndjson(tmp_path / "a.jsonl")
    frame.write_parquet(tmp_path / "b.parquet")
    (tmp_path / "c.json").write_text(json.dumps([["text", "tags"], *frame.rows()]))
    frame.to_pandas().assign(tags=[*map(str, TAGS)]).to_csv(tmp_path / "d.csv", index=False)
    lines = [" ".join([*(f"__label__{tag.split()[0]}" for tag in tags), text]) for text, tags in frame.rows()]
    (tmp_path / "e.txt").write_text("\n".join(lines))
    paths = [
        *sorted(tmp_path.iterdir()),
        *(write(tmp_path / f"{n}.csv", mark=m) for n, m in enumerate(";|,")),
    ]
    expected = MultiLabelNB("plain").fit(TEXTS, TAGS).predict_proba(TEXTS)
    for path in paths:
        ran = cli("train", path, "--multi-label", "--plain", "-o", tmp_path / "m.nb")
        assert ran.status == 0, ran.err
        found = naively.load(tmp_path / "m.nb")
        assert found.classes_.tolist() == ["billing", "late" if path.suffix == ".txt" else "late post"]
        assert_allclose(found.predict_proba(TEXTS), expected)


def test_a_sparse_file_may_have_several_labels(cli, tmp_path):
    (tmp_path / "a.svm").write_text("2 1:3\n2,10 1:2 2:2\n10 2:3\n")
    assert cli("train", tmp_path / "a.svm", "--multi-label", "-o", tmp_path / "m.nb").status == 0
    assert naively.load(tmp_path / "m.nb").classes_.tolist() == [2, 10]
    assert [row["tags"] for row in table(cli("predict", tmp_path / "m.nb", tmp_path / "a.svm"))][::2] == [
        "2",
        "10",
    ]


@pytest.mark.filterwarnings("default")
def test_joined_tags_without_the_flag_draw_a_note(cli, data, tmp_path):
    pl.DataFrame({"text": TEXTS, "tags": TAGS}).write_ndjson(tmp_path / "a.jsonl")
    for path in data, tmp_path / "a.jsonl":
        assert "--multi-label" in cli("train", path, "-o", tmp_path / "m.nb").err
    with pytest.warns(NaivelyWarning, match="MultiLabelNB"):
        NaiveBayes().fit(["a", "b"], ["bill", "bill;post"])


def test_predict_gives_tags_probabilities_and_reasons(cli, model, data):
    rows = table(cli("predict", model, data, "--reasons", 1))
    assert [sorted(filter(None, row["tags"].split(";"))) for row in rows] == TAGS
    assert rows[1]["reasons"].startswith("billing: the ")
    assert float(rows[1]["p_billing"]) > 0.9 > 0.1 > float(rows[1]["p_late post"])
    [row] = table(cli("predict", model, "text=hello and parcel", "--top", 2, "--threshold", "billing=0"))
    assert (row["tags"], row["top_1"], row["top_2"]) == ("late post;billing", "late post", "billing")


@pytest.mark.filterwarnings("default")
def test_learning_brings_a_tag_and_forgetting_takes_it_away(cli, model, data, tmp_path):
    before, more = (
        cli("predict", model, data).out,
        write(tmp_path / "b.csv", [["urgent", "billing"]], ["now!"]),
    )
    assert 'now holds 121 rows with 3 tags.\nNew: the tag "urgent"' in cli("learn", model, more).err
    assert 'Gone: the tag "urgent"' in cli("forget", model, more).err
    assert cli("predict", model, data).out == before
    respelt = write(tmp_path / "c.csv", [["Billing", "late post"]], ["refund"])
    assert "--loose-labels" in cli("learn", model, respelt).err
    assert "with 2 tags" in cli("learn", model, respelt, "--loose-labels").err


def test_parts_trained_alike_merge_and_other_models_do_not(cli, model, data, tmp_path):
    part, whole = tmp_path / "part.nb", tmp_path / "whole.nb"
    cli("train", data, "--like", model, "-o", part)
    assert "240 rows with 2 tags" in cli("merge", model, part, "-o", whole).err
    cli("learn", part, data)
    assert cli("predict", whole, data).out == cli("predict", part, data).out
    NaiveBayes().fit(["a", "b"], ["x", "y"]).save(part)
    assert "several tags" in cli("merge", model, part, "-o", whole).err


def test_evaluate_scores_a_model_and_cross_validates(cli, model, data):
    scores = json.loads(cli("evaluate", data, "--model", model, "--threshold", "billing=1", "--json").out)
    assert (scores["micro_f1"], scores["macro_f1"]) == pytest.approx((2 / 3, 1 / 2))
    assert scores["precision_at"] == {"1": 0.75}
    ran = cli("evaluate", data, "--multi-label", "--folds", 3)
    assert "on 120 rows" in ran.out
    assert "100%" in ran.out.partition("Micro F1")[2].splitlines()[0]


def test_explain_show_and_report_go_tag_by_tag(cli, model, data, tmp_path):
    ran = cli("explain", model, "refund and parcel")
    assert "billing is yes" in ran.out
    assert "late post is yes" in ran.out
    assert "no" in cli("explain", model, "hello", "--for", "billing", "--steps").out
    assert "refund" in json.loads(cli("show", model, "--json").out)["tags"]["billing"]["words"]
    assert json.loads(cli("show", model, "--tag", "billing", "--json").out)["classes"] == {
        "no": 60,
        "yes": 60,
    }
    wrong = write(tmp_path / "b.csv", [["<b>"]], ["<i>refund</i> and thanks"])
    page = cli("report", model, wrong, "-o", "-").out
    assert "Wrongly gave billing" in page
    assert "&lt;i&gt;<mark>refund</mark>" in page
    assert "<i>refund" not in page


def test_the_server_answers_with_tags(model):
    from naively.serve.watcher import open_service

    service = open_service(model)
    first, second = service.answer(Question(rows=["refund and thanks", "hello and thanks"], reasons=1))[
        "answers"
    ]
    assert (first["tags"], list(first["reasons"]), second["tags"]) == (["billing"], ["billing"], [])
    assert first["probabilities"] == naively.load(model).predict_one("refund and thanks")
    assert len(service.answer(Question(rows=["hello"], threshold=0.0))["answers"][0]["tags"]) == 2
    with pytest.raises(naively.SettingError, match="one class a row"):
        service.answer(Question(rows=["hello"], min_confidence=0.5))
    assert "late post" in service.page()


@pytest.mark.parametrize(
    "call",
    [
        "sample M",
        "query M text",
        "fill M D",
        "check M D",
        "predict M D --cost billing=2",
        "suggest M D",
        "audit D --multi-label",
    ],
)
def test_what_needs_one_class_a_row_is_refused(cli, model, data, call):
    ran = cli(*({"M": model, "D": data}.get(word, word) for word in call.split()))
    assert ran.status
    assert "one class a row" in ran.err
