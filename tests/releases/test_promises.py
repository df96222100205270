"""Programs keep working, and stored models keep opening.

`surface.txt` only ever grows. After adding to the public surface, list the addition there:
python tests/releases/test_promises.py
"""

import inspect
import json
from pathlib import Path

import pytest
import typer
from numpy.testing import assert_allclose

import naively
import naively.distributed
import naively.plots
from naively.cli import mail
from naively.cli.main import build_app
from naively.explain.explanation import Explanation
from naively.families.family import known_families
from naively.model.persistence import FORMAT

HERE = Path(__file__).parent
REFERENCE = HERE.parent.parent / "docs" / "reference.md"
SAVED = sorted(HERE.glob("format-*/*.nb"))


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
    return {*python_surface(), *command_surface(), *(f"family {name}" for name in known_families())}


def test_nothing_public_disappears_or_goes_unlisted():
    assert set((HERE / "surface.txt").read_text().splitlines()) == surface()


def test_the_reference_names_everything_public():
    text = REFERENCE.read_text(encoding="utf-8")
    names = {line.replace(".", " ").split()[-1] for line in surface() if "(" not in line}
    assert {name for name in names if name not in text} == set()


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
    assert {path.parent.name for path in SAVED} >= {f"format-{n}" for n in range(1, FORMAT)}


@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_released_model_opens_whole(path, form):
    expected = json.loads((path.parent / "expected.json").read_text())
    rows, (before, after) = expected["rows"], expected["before and after learning them"][path.name]
    model = naively.load(path)
    assert model.describe()["tuned"] == path.stem.endswith("tuned")
    assert_allclose(model.predict_proba(rows), before, atol=1e-6)
    assert_allclose(model.partial_fit(rows, expected["labels"]).predict_proba(rows), after, atol=1e-6)


if __name__ == "__main__":
    listed = HERE / "surface.txt"
    known = listed.read_text().splitlines() if listed.exists() else []
    listed.write_text("\n".join(sorted(surface().union(known))) + "\n")
