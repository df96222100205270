import pytest

from naively.report import page


@pytest.fixture
def model(cli, golf, tmp_path, monkeypatch):
    monkeypatch.setattr(page, "PLOTTED_COLUMNS", 1)
    cli("train", golf, "--plain", "-o", tmp_path / "golf.nb")
    return tmp_path / "golf.nb"


def test_with_data_a_mistake_has_its_line(cli, golf, model, tmp_path):
    assert cli("report", model, golf, "-o", tmp_path / "golf.html").status == 0
    html = (tmp_path / "golf.html").read_text("utf-8")
    assert "<b>92.9%</b>" in html
    assert "<p>golf.csv, line 7</p>" in html
    assert str(golf.parent) not in html
    assert "These are not held-out figures" in html


def test_without_data_to_standard_output(cli, model):
    html = cli("report", model, "--title", "Golf & <b>", "-o", "-").out
    assert html.startswith("<!doctype html>")
    assert "<h1>Golf &amp; &lt;b&gt;</h1>" in html
    assert 'id="scores"' not in html


def test_wrong_calls_write_nothing(cli, model, tmp_path):
    before = model.read_bytes()
    assert cli("report", model, "-o", model).status == 2
    assert cli("report", model, "--target", "x", "-o", tmp_path / "golf.html").status == 2
    assert (model.read_bytes(), list(tmp_path.glob("*.html"))) == (before, [])
