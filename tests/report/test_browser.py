"""The page on a phone, by keyboard and in the dark."""

import numpy as np
import pandas as pd
import pytest

from naively import NaiveBayes

PHONE = {"viewport": {"width": 360, "height": 640}}
LABELS = [f"a_long_name_that_goes_on_for_more_than_a_phone_has_room_{number:02}" for number in range(30)]
IN_SIGHT = """(part) => {
  const box = part.getBoundingClientRect();
  return part.contains(document.elementFromPoint(box.left + box.width / 2, box.top + 3));
}"""


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    generator, codes = np.random.default_rng(0), np.arange(600) % 30
    table = pd.DataFrame(codes[:, None] + generator.normal(0, 3, (600, 18))).add_prefix("measurement ")
    labels, path = np.array(LABELS)[codes], tmp_path_factory.mktemp("report") / "report.html"
    NaiveBayes("plain").fit(table[:450], labels[:450]).report(path, table[450:], labels[450:])
    return path


def test_it_fits_a_phone_and_the_matrix_keeps_its_names(visit, path):
    tab = visit(path, **PHONE)
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
    box = tab.locator("#scores .scroll").first
    assert box.locator("thead th").all_text_contents() == LABELS
    box.evaluate("(box) => { box.scrollIntoView(); box.scrollTo(1e4, 1e4); }")
    assert box.locator("tbody th").last.evaluate(IN_SIGHT)
    assert box.locator("thead th").last.evaluate(IN_SIGHT)


def test_the_focused_field_is_never_under_the_sticky_answer(visit, path):
    tab = visit(path, **PHONE)
    tab.focus("#clear")
    tab.evaluate("document.getElementById('clear').scrollIntoView()")
    for _ in range(18):
        tab.keyboard.press("Shift+Tab")
        assert tab.locator("input:focus").evaluate(IN_SIGHT)


def test_a_class_is_picked_by_keyboard(visit, path):
    tab = visit(path)
    tab.focus("#class-picker")
    tab.keyboard.press("ArrowDown")
    [heading] = tab.locator(".class-view:visible h3").all_text_contents()
    assert heading.startswith(LABELS[1])


def test_plots_have_words_and_follow_the_theme(visit, path):
    def brightness(scheme, selector, style):
        colour = (
            visit(path, color_scheme=scheme)
            .locator(selector)
            .first.evaluate(f"(part) => getComputedStyle(part).{style}")
        )
        return np.mean([*map(int, colour[4:-1].split(","))])

    assert brightness("dark", "body", "backgroundColor") < 50 < 150 < brightness("dark", "svg text", "fill")
    assert (
        brightness("light", "svg text", "fill") < 110 < 200 < brightness("light", "body", "backgroundColor")
    )
    assert "right at" in visit(path).get_by_role("img", name="Calibration").get_attribute("aria-label")
