"""Run the examples in the README, the docs and the docstrings, each beside a copy of `examples`.

A `python` block is run; a comment line that starts with `# ->` must appear in what it prints. In a
`console` block each `$ naively` line is run, and the lines under it must appear in its output.
"""

import doctest
import importlib
import inspect
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import naively
import naively.distributed
import naively.plots
from naively.families import family
from naively.io import table
from naively.tuning import term

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
WITH_DOCTESTS = sorted(
    ".".join(file.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__")
    for file in (ROOT / "src").rglob("*.py")
    if ">>> " in file.read_text(encoding="utf-8")
)
pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.fixture
def beside_examples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    # An example may define a family, a kind of term or a format, which must not outlive it.
    monkeypatch.setattr(term, "_KINDS", term.known_kinds())
    monkeypatch.setattr(table, "_FORMATS", table.known_formats())
    monkeypatch.setattr(family, "_FAMILIES", dict(family.known_families()))


def assert_shown(lines, output):
    squeezed = " ".join(output.split())
    for line in lines:
        for part in line.split("..."):
            assert " ".join(part.split()) in squeezed, f"{line!r} is not in:\n{output}"


def run_console(block):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for example in re.split(r"^\$ ", block.replace("\\\n", " "), flags=re.MULTILINE)[1:]:
        command, *shown = example.splitlines()
        done = subprocess.run(
            command, shell=True, capture_output=True, encoding="utf-8", env=os.environ | {"PATH": path}
        )
        assert done.returncode == 0 or any("Error" in line for line in shown), f"{command}\n{done.stderr}"
        assert_shown(shown, done.stderr + done.stdout)


@pages
def test_examples(page, beside_examples, capsys):
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    names = {}
    for kind, block in blocks:
        if kind == "console":
            run_console(block)
        elif block.startswith(">>>"):
            test = doctest.DocTestParser().get_doctest(block, names, page.name, None, 0)
            runner = doctest.DocTestRunner(optionflags=FLAGS)
            assert not runner.run(test, clear_globs=False).failed
            names = test.globs
        else:
            exec(block, names)
            assert_shown(re.findall(r"# -> (.*)", block), capsys.readouterr().out)


@pages
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)#\s]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= set(
        re.findall(r"docs/[\w-]+\.md", PAGES[0].read_text())
    )


@pytest.mark.parametrize("name", WITH_DOCTESTS)
def test_examples_in_docstrings_run(name, beside_examples):
    if name.startswith("naively.distributed"):
        pytest.importorskip("dask.dataframe", reason='needs Dask: pip install ".[dask]"')
    result = doctest.testmod(importlib.import_module(name), optionflags=FLAGS)
    assert (result.failed, result.attempted > 0) == (0, True)


def public_functions():
    """Each public function, and the methods of each public class."""
    for module in naively, naively.plots, naively.distributed:
        for name in module.__all__:
            value = getattr(module, name)
            if not inspect.isclass(value):
                yield f"{module.__name__}.{name}", value
            elif value is not naively.TextOptions:  # Its fields are public, and its methods are not.
                yield from public_methods(value)


def public_methods(cls):
    """Those that the package defines, and not scikit-learn."""
    for name, code in inspect.getmembers(cls, inspect.isroutine):
        if name[0] != "_" and (getattr(code, "__module__", None) or "").startswith("naively."):
            yield f"{cls.__name__}.{name}", code


def test_every_public_function_has_an_example():
    functions = dict(public_functions())
    assert {"naively.load", "NaiveBayes.fit", "GaussianNB.to_sql"} <= functions.keys()
    assert [name for name, code in functions.items() if ">>> " not in (inspect.getdoc(code) or "")] == []
