from html.parser import HTMLParser

import pytest

from naively import NaiveBayes
from naively.render.document import Arithmetic, DisplayTable, Heading, Lines, table_lines, write
from naively.report.findings import scores_of

AWKWARD = ["<x>", "[bold]b[/]", ":smile:", "{{ 1 }}", "$a$b$", "a|b"]


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = {}, ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags[tag] = dict(attributes)

    def handle_data(self, data):
        self.text += data


def test_columns_align_by_their_width_on_a_terminal():
    rows = [["name", "rows", "why"], ["天気", "7", ""], ["e\u0301", "12,345", "id"]]
    assert table_lines(DisplayTable(rows, 1, 1)) == [
        "name    rows  why",
        "天気       7",
        "e\u0301     12,345  id",
    ]


def test_a_table_is_the_same_on_any_terminal(monkeypatch):
    for name, value in {"COLUMNS": "10", "LINES": "2", "FORCE_COLOR": "1", "TERM": "dumb"}.items():
        monkeypatch.setenv(name, value)
    assert table_lines(DisplayTable([["a b " * 50, "1"]] * 40)) == ["a b " * 50 + "  1"] * 40


@pytest.mark.parametrize("text", AWKWARD)
def test_text_is_never_markup(text):
    grid = DisplayTable([[text], [text]], caption=text, footer=[text])
    document = write([text, Heading(text), grid, Arithmetic([(text, text)]), Lines([text])])
    page = Parsed(document._repr_html_())
    assert document.count(text) == page.text.count(text) == 9
    assert "x" not in page.tags
    assert "$a$" not in document._repr_html_()


def test_control_characters_are_spelt_out():
    document = write([DisplayTable([["\x1b[2J", "a\nb"]], caption="\x07", footer=["\r"])], inset=False)
    assert document.splitlines() == [r"\x07", r"\x1b[2J  a\nb", r"\r"]


class TestInANotebook:
    X, y = ({"<x>": ["<x>", "<x>", "b", "b"]}, ["<x>", "<x>", "n", "n"])

    @pytest.fixture
    def model(self):
        return NaiveBayes("plain").fit(self.X, self.y)

    def test_the_summary_is_tables(self, model):
        page = Parsed(model.summary()._repr_html_())
        assert "table" in page.tags
        assert "x" not in page.tags
        assert "<x>: P(value | class)" in page.text
        assert "<x>0.7500.250" in page.text

    def test_scores_are_tables(self, model):
        scores = scores_of(model._fitted, self.X, self.y)
        page = Parsed(scores._repr_html_())
        assert "x" not in page.tags
        assert "Accuracy100%" in page.text
        assert repr(scores).split()[:2] == ["Accuracy", "100%"]

    def test_the_report_is_the_whole_page_in_a_frame(self, model, tmp_path):
        assert model.report(tmp_path / "page.html") is None
        report = model.report()
        assert report == (tmp_path / "page.html").read_bytes().decode()
        tags = Parsed(report._repr_html_()).tags
        assert list(tags) == ["iframe"]
        assert tags["iframe"]["srcdoc"] == report
