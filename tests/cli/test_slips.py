"""The slips of a new user: none may cost a file or pass in silence."""

import csv
import io
import json
import shutil
from collections import Counter
from pathlib import Path

import pytest

from naively import load

HEADER = "Outlook,Temperature,Humidity,Windy"


@pytest.fixture(autouse=True)
def ok(tmp_path, monkeypatch, cli, golf):
    def call(line):
        ran = cli(*line.split())
        assert ran.status == 0, ran.err
        return ran

    monkeypatch.chdir(tmp_path)
    shutil.copy(golf, "golf.csv")
    call("train golf.csv --plain -o golf.nb")
    return call


@pytest.fixture
def refused(cli):
    def files():
        return {path: path.read_bytes() for path in Path().glob("[!.]*") if path.is_file()}

    def call(line):
        before = files()
        ran = cli(*line.split())
        assert ran.status != 0
        assert files() == before
        return ran.err

    return call


@pytest.fixture
def mail_filter(ok):
    write("a.eml", "Subject: hello\n\nlunch today?\n")
    ok("mail learn mail.nb --ham a.eml")


@pytest.fixture
def documents(ok):
    for label, text in {"fruit": "apple pear\nplum", "tools": "saw drill\nhammer"}.items():
        Path("docs", label).mkdir(parents=True)
        for number in range(3):
            write(f"docs/{label}/{number}.txt", text)
    return ok("train docs --plain -o docs.nb")


def write(name, text):
    Path(name).write_text(text)


def rows(ran):
    return list(csv.DictReader(io.StringIO(ran.out)))


@pytest.mark.parametrize("command", ["train golf.csv", "merge golf.nb --plain"])
def test_a_model_replaces_only_a_model(ok, refused, mail_filter, command):
    write("test.csv", "a,b\n1,2\n")
    assert "is not a model" in refused(f"{command} -o test.csv")
    assert "is a mail filter" in refused(f"{command} -o mail.nb")
    whole = Path("golf.nb").read_bytes()
    for old in b"", whole, whole[:10], whole[:200], bytes(50) + whole[50:]:
        Path("old.nb").write_bytes(old)
        ok(f"{command} -o old.nb")
        assert load("old.nb").class_count_.tolist() == [5, 9]


@pytest.mark.parametrize(
    "command",
    [
        "predict golf.nb golf.csv",
        "fill golf.nb golf.csv",
        "sample golf.nb",
        "report golf.nb",
        "export golf.nb",
    ],
)
def test_results_never_replace_a_model(refused, command):
    shutil.copy("golf.nb", "other.nb")
    assert "is a model" in refused(f"{command} -o other.nb")


@pytest.mark.parametrize("spelt", [("no", "yes"), ("No.", "Yes.")])
def test_respelt_labels(ok, refused, spelt):
    text = Path("golf.csv").read_text()
    write("more.csv", text.replace(",No\n", f",{spelt[0]}\n").replace(",Yes\n", f",{spelt[1]}\n"))
    for line, model, counts in [
        ("learn golf.nb more.csv", "golf.nb", [10, 18]),
        ("forget golf.nb more.csv", "golf.nb", [5, 9]),
        ("train more.csv --like golf.nb -o like.nb", "like.nb", [5, 9]),
    ]:
        error = refused(line)
        assert f'"{spelt[0]}" like "No", "{spelt[1]}" like "Yes"' in error
        assert ("--new-labels" in error) != line.startswith("forget")
        ok(f"{line} --loose-labels")
        assert (load(model).classes_.tolist(), load(model).class_count_.tolist()) == (["No", "Yes"], counts)
    ok("learn golf.nb more.csv --new-labels")
    assert set(load("golf.nb").classes_) == {"No", "Yes", *spelt}
    write("either.csv", f"{HEADER},Play Golf\nRainy,Hot,High,False,NO\n")
    assert "--loose-labels" not in refused("learn golf.nb either.csv --loose-labels")
    assert ok("train golf.csv more.csv -o both.nb").err.count("are read as two classes") == 2


def test_every_unseen_value_is_noted(ok):
    write("d.csv", f"{HEADER}\nSuny,Hot,High,False\nRAINY,Tepid,High,False\nSuny,Hot,High,False\n")
    notes = ok("predict golf.nb d.csv").err
    assert (
        '"Outlook", 2 of 3 rows have a value that the model never saw. One is "Suny": did you mean "Sunny"?'
        in notes
    )
    assert '"Temperature", 1 of 3 rows has a value that the model never saw. One is "Tepid".' in notes
    assert "Humidity" not in notes


def test_a_point_among_semicolons_is_never_guessed_in_silence(ok, refused):
    write("whole.csv", "sum;y\n1787;a\n1800;a\n1;b\n2;b\n")
    write("one.csv", "sum;y\n1.787;a\n")
    ok("train whole.csv --plain -o m.nb")
    assert "--decimal comma" in refused("predict m.nb one.csv")
    assert rows(ok("predict m.nb one.csv --decimal comma"))[0]["prediction"] == "a"
    write("commas.csv", Path("whole.csv").read_text().replace(";", ",") + "1.5,b\n")
    ok("train commas.csv --plain -o m.nb")
    ran = ok("predict m.nb one.csv")
    assert "points as decimal marks" in ran.err
    assert rows(ran)[0]["prediction"] == "b"


def test_a_model_of_a_folder_answers_once_a_file(ok, documents):
    write("a.txt", "apple\npear\nsaw\n")
    write("b.md", "drill\nhammer\n")
    answers = rows(ok("predict docs.nb a.txt b.md"))
    assert [(row["file"], row["prediction"]) for row in answers] == [("a.txt", "fruit"), ("b.md", "tools")]
    assert [row["prediction"] for row in rows(ok("predict docs.nb a.txt --lines"))] == [
        "fruit",
        "fruit",
        "tools",
    ]
    write("table.txt", "text\napple\nsaw\n")
    assert [row["prediction"] for row in rows(ok("predict docs.nb table.txt"))] == ["fruit", "tools"]
    for flags in "", "--keep file":
        first = rows(ok(f"predict docs.nb docs {flags}"))[0]
        assert list(first.items())[:2] == [("file", "fruit/0.txt"), ("prediction", "fruit")]


def test_folders_are_explained(refused, documents):
    assert "the documents' file names" in documents.err
    assert "as asked" not in documents.err
    assert 'parent folder: "docs"' in refused("train docs/fruit docs/tools -o m.nb")


def test_evaluate_scores_the_answers_that_predict_gives_at_a_cost(ok):
    answers = rows(ok("predict golf.nb golf.csv --cost No=5 --keep 5"))
    pairs = Counter((row["Play Golf"], row["prediction"]) for row in answers)
    free, costly = (
        json.loads(ok(f"evaluate golf.csv --model golf.nb --json {flag}").out) for flag in ("", "--cost No=5")
    )
    assert costly["confusion"] == [
        [pairs[true, answer] for answer in ("No", "Yes")] for true in ("No", "Yes")
    ]
    assert costly["confusion"] != free["confusion"]
    mean = (5 * pairs["No", "Yes"] + pairs["Yes", "No"]) / 14
    assert costly["cost"] == pytest.approx({"mean": mean, "baseline": 9 / 14, "baseline_answer": "No"})
    assert all(costly[name] == free[name] for name in ("log_loss", "auc", "calibration"))
    assert json.loads(ok("evaluate golf.csv --plain --cost No=1e6 --json").out)["confusion"] == [
        [5, 0],
        [9, 0],
    ]
    assert "class that is chosen" in ok("predict golf.nb golf.csv --cost No=5 --min-confidence 0.6").err


def test_a_renamed_column_is_named(refused):
    write("d.csv", Path("golf.csv").read_text().replace("Outlook", "Sky"))
    error = refused("predict golf.nb d.csv")
    assert (
        error.index('It has "Sky", which') < error.index("renamed") < error.index("--allow-missing-columns")
    )
    write("d.csv", "a,b,c,d,Play Golf\n1,2,3,4,No\n")
    assert "--allow-missing-columns" not in refused("predict golf.nb d.csv --header")
    write("d.csv", "Outlook,Play Golf\nRainy,No\n")
    assert "--allow-missing-columns" not in refused("train d.csv --like golf.nb -o m.nb")


def test_a_header_alone_gets_the_usual_columns(ok):
    write("d.csv", f"{HEADER}\n")
    flags = "--keep 1 --reasons 2"
    assert (
        ok(f"predict golf.nb d.csv {flags}").out.splitlines()
        == ok(f"predict golf.nb golf.csv {flags}").out.splitlines()[:1]
    )


def test_files_of_the_wrong_kind_point_to_the_right_call(refused, mail_filter):
    for line in "evaluate golf.nb golf.csv", "train golf.nb -o m.nb", "predict golf.nb golf.nb":
        assert "naively evaluate DATA --model golf.nb" in refused(line)
    assert "naively mail check" in refused("predict mail.nb a.eml")
    assert "golf.csv has no mail headers" in refused("mail learn mail.nb --spam golf.csv")


def test_wording(ok, refused):
    for said in ok("train golf.csv -o m.nb").err, ok("show m.nb").out:
        assert 'A plain model of "Play Golf"' in said
        assert "too few rows to tune on" in said
    assert "dict" not in refused("train golf.csv --prior No=0.2 --prior Yes=0.2 -o m.nb")
    assert "below 1e100" in refused("train golf.csv --alpha 1e300 -o m.nb")
    assert "<bool>" not in ok("-h").out + ok("predict -h").out
