"""Programs keep working, and stored models keep opening.

`surface.txt` only ever grows. After adding to the public surface, list the addition there:
python tests/releases/test_promises.py
"""

import inspect
import json
import re
import runpy
import zipfile
from pathlib import Path

import pytest
import typer
from numpy.testing import assert_allclose

import naively
import naively.distributed
import naively.plots
from naively.cli import mail
from naively.cli.main import build_app
from naively.drift.monitor import Drift
from naively.evaluation.results import Evaluation
from naively.evaluation.tags import TagEvaluation
from naively.explain.explanation import Explanation
from naively.families.family import known_families
from naively.model.persistence import FORMAT
from naively.scorecard.card import Scorecard
from naively.tuning.term import known_kinds

HERE = Path(__file__).parent
REFERENCE = HERE.parent.parent / "docs" / "reference.md"
SAVED = sorted(HERE.glob("format-*/*.nb"))
MAKER = runpy.run_path(str(HERE / "make_models.py"))
RESULTS = {
    Evaluation: "accuracy baseline log_loss auc average_precision ks top_k_accuracy lift cutoffs calibration "
    "classes confusion decided to_json",
    TagEvaluation: "micro_f1 macro_f1 precision_at to_json",
    Drift: "columns drifted details class_shares classes_shifted prior_flags explained alarm",
    Scorecard: "score reasons to_frame to_csv to_sql to_pmml",
}
"""What is promised of the objects that methods return."""


def parameters(name, function):
    """A line each, with its place if it can be passed by position."""
    for place, p in enumerate(inspect.signature(function).parameters.values()):
        if p.name != "self":
            yield f"{name}({p.name})" + f" at {place}" * (p.kind == p.POSITIONAL_OR_KEYWORD)


def python_surface():
    public = {
        f"{m.__name__}.{n}": getattr(m, n)
        for m in (naively, naively.plots, naively.distributed)
        for n in m.__all__
    }
    for name, value in (public | {"Explanation": Explanation}).items():
        yield name
        if not (inspect.isclass(value) and issubclass(value, Exception | Explanation)):
            yield from parameters(name, value)
        for cls in (cls for cls in getattr(value, "__mro__", ()) if cls.__module__.startswith("naively")):
            for member, code in vars(cls).items() if cls is not naively.TextOptions else ():
                if not member.startswith(("_", "set_")):
                    yield f"{name}.{member}"
                    yield from parameters(f"{name}.{member}", code) if inspect.isfunction(code) else ()


def result_surface():
    for cls, names in RESULTS.items():
        members = {*dir(cls), *inspect.get_annotations(cls)}
        for name in members.intersection(names.split()):
            yield f"{cls.__name__}.{name}"
            if inspect.isfunction(code := getattr(cls, name, None)):
                yield from parameters(f"{cls.__name__}.{name}", code)


def commands():
    return typer.main.get_command(build_app()).commands


def command_surface():
    for name, command in commands().items():
        yield f"naively {name}"
        yield from (
            f"naively {name} {flag}"
            for p in command.params
            for flag in (*p.opts, *p.secondary_opts)
            if flag[0] == "-"
        )
    (verbs,) = mail._parser()._subparsers._group_actions
    for verb, parser in verbs.choices.items():
        yield from (f"naively mail {verb} {flag}" for flag in parser._option_string_actions)


def surface():
    families = (f"family {name}" for name in known_families())
    return {*python_surface(), *result_surface(), *command_surface(), *families}


def test_nothing_public_disappears_or_goes_unlisted():
    assert set((HERE / "surface.txt").read_text().splitlines()) == surface()


def words_in_code(text):
    """The whole names and flags between backticks."""
    return set(re.findall(r"[\w-]+", " ".join(re.findall(r"`([^`]+)`", text))))


def test_the_reference_names_everything_public():
    names = {line.replace(".", " ").split()[-1] for line in surface() if "(" not in line}
    assert names | {*inspect.signature(naively.NaiveBayes).parameters} <= words_in_code(REFERENCE.read_text())


def test_the_reference_gives_each_command_exactly_its_flags():
    """A command's row has its own flags, and the table that follows has those that commands share."""
    own, _, shared = REFERENCE.read_text().partition("| Command |")[2].partition("| Shared flags |")
    shared = {word for word in words_in_code(shared) if word[0] == "-"}
    listed = {}
    for row in own.strip().splitlines()[2:]:
        for name in re.findall(r"`(\w+)", row.split("|")[1]):
            listed[name] = {word for word in words_in_code(row) if word[0] == "-"}
    flags = {name: set() for name in commands()}
    for _, name, *rest in map(str.split, command_surface()):
        flags[name].update({*rest[-1:]} - {"-h", "--help"})
    assert listed.keys() == flags.keys()
    assert shared <= set().union(*flags.values())
    for name, real in flags.items():
        assert real - shared <= listed[name] <= real, name


@pytest.mark.parametrize("name", commands())
def test_each_help_has_an_example(cli, name):
    ran = cli(name, "--help")
    assert ran.status == 0
    assert f"naively {name} " in ran.out.partition("Example")[2]
    assert not any(python_type in ran.out for python_type in ("<bool>", "<list[", "<path>"))


def test_shell_completion(cli, monkeypatch):
    for name, value in {
        "_NAIVELY_COMPLETE": "complete_bash",
        "COMP_WORDS": "naively train --pl",
        "COMP_CWORD": "2",
    }.items():
        monkeypatch.setenv(name, value)
    assert cli().out.split() == ["--plain"]


def test_every_format_has_its_models():
    assert {path.parent.name for path in SAVED} >= {f"format-{n}" for n in range(1, FORMAT + 1)}


def check_saved(path):
    expected, model = json.loads((path.parent / "expected.json").read_text()), naively.load(path)
    assert model.describe()["tuned"] == path.stem.endswith("tuned")
    if path.name in expected:
        case = expected[path.name]
        found = MAKER["answers"](model, case["rows"], case["labels"])
        for name, wanted in case["answers"].items():
            assert_allclose(found[name], wanted, atol=1e-6, err_msg=f"{path.name}: {name}")
    else:  # Format 1 has one set of rows for all its models.
        rows, (before, after) = expected["rows"], expected["before and after learning them"][path.name]
        assert_allclose(model.predict_proba(rows), before, atol=1e-6)
        assert_allclose(model.partial_fit(rows, expected["labels"]).predict_proba(rows), after, atol=1e-6)


def check_filter(path, cli):
    verdict, probability = json.loads((path.parent / "expected.json").read_text())[path.name]
    found = cli("mail", "check", path, path.with_name("message.eml")).out.split("\t")
    assert (found[0], float(found[1])) == (verdict, pytest.approx(float(probability), abs=1e-9))


@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_released_model_opens_whole(path, form):
    check_saved(path)


@pytest.mark.parametrize("path", sorted(HERE.glob("format-*/mail.filter")), ids=lambda path: path.parent.name)
def test_a_released_mail_filter_gives_the_same_verdict(path, cli):
    check_filter(path, cli)


def keys_in(value):
    """Those of a record that are not the user's own, such as labels and the names of columns."""
    if isinstance(value, dict):
        for key, part in value.items():
            yield key.rstrip(" 0123456789")
            if key not in ("tuned_on", "priors", "class_weight", "monotonic_cst", "bins"):
                yield from keys_in([*part.values()] if key == "statistics" else part)
    elif isinstance(value, list):
        for part in value:
            yield from keys_in(part)


@pytest.mark.filterwarnings("ignore::naively.NaivelyWarning")
def test_new_models_cover_the_format_and_its_page_specifies_them(tmp_path, cli):
    MAKER["main"](folder := tmp_path / "models")
    check_filter(folder / "mail.filter", cli)
    records = {}
    for path in [*folder.glob("*.nb"), folder / "mail.filter"]:
        with zipfile.ZipFile(path) as archive:
            records[path.stem] = json.loads(archive.read("model.json"))["model"]
        if path.suffix == ".nb":
            check_saved(path)
    terms = [term for record in records.values() for term in (record["tuning"] or {}).get("terms", [])]
    assert {term["kind"] for term in terms} == known_kinds().keys() - {"embedding"}
    assert {len(table["axes"]) for term in terms for table in term.get("lookups", [])} == {1, 2, 3}
    assert all(records[f"unlabelled-{mode}"]["unlabelled"]["weight"] for mode in ("plain", "tuned"))
    assert records["groups-tuned"]["novelty"]
    assert not records["mail"]["novelty"]
    page = REFERENCE.with_name("model-file.md").read_text()
    assert set(keys_in([*records.values()])) - {"$array", *re.findall(r"`([^`\n]+)`", page)} == set()


if __name__ == "__main__":
    listed = HERE / "surface.txt"
    known = listed.read_text().splitlines() if listed.exists() else []
    listed.write_text("\n".join(sorted(surface().union(known))) + "\n")
