import shutil

import numpy as np
import pandas as pd
import pytest

from naively import NaiveBayes
from naively.report import cards

FILL_IN = """async (rows) => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const texts = (selector) => all(selector).map((part) => part.textContent);
  const controls = new Map(all("#form .field").map((label) => [label.firstChild.textContent, label.lastChild]));
  const shown = (control) =>
    control.disabled || control.value === "blank"
      ? null
      : control.value && (control.selectedOptions?.[0].text ?? control.value);
  const name = (line) => [...line.firstChild.childNodes].map((part) => part.data ?? "").join("").trim();
  const figures = (selector, key) => Object.fromEntries(all(selector).map((li) => [name(li), +li.dataset[key]]));
  async function read() {
    while (document.getElementById("answer").ariaBusy !== "false") await new Promise((go) => setTimeout(go));
    return {
      values: Object.fromEntries([...controls].map(([name, control]) => [name, shown(control)])),
      answer: figures("#probabilities li", "probability"),
      leads: figures("#reasons li[data-lead]", "lead"),
      contest: document.getElementById("contest").textContent,
      verdict: document.getElementById("verdict").textContent,
      marked: texts("#marked blockquote"),
      for: texts("#marked mark.for"),
      notes: texts("#marked p"),
      images: all("img").length,
    };
  }
  const states = [await read()];
  for (const row of rows) {
    document.getElementById("clear").click();
    for (const [name, value] of Object.entries(row)) {
      const control = controls.get(name);
      if (!control) continue;
      if (value === null && control.options) control.value = "blank";
      else if (value === null) control.closest("div").querySelector("[type=checkbox]").click();
      else control.value = control.options ? [...control].find(({ text }) => text === value).value : value;
    }
    document.getElementById("form").dispatchEvent(new Event("input"));
    states.push(await read());
  }
  return states;
}"""


@pytest.fixture(scope="session")
def mixed():
    """Every kind of column but text, with missing cells, and a class that hangs on two pairs."""
    generator, rows = np.random.default_rng(0), 900
    colour, shape = generator.choice(["red", "green", "blue"], rows), generator.choice(["flat", "tall"], rows)
    size, lit = generator.normal(size=rows), generator.random(rows) < 0.5
    codes = ((colour == "red") ^ (shape == "flat")) + 1 * ((size > 0) ^ lit)
    codes = np.where(generator.random(rows) < 0.1, generator.integers(3, size=rows), codes)
    table = pd.DataFrame(
        {
            "colour": np.where(generator.random(rows) < 0.05, None, colour),
            "shape": shape,
            "size": size,
            "lit": lit,
            "age": np.where(
                generator.random(rows) < 0.1 * codes, np.nan, generator.normal(40 + 3 * codes, 9)
            ),
            "price": generator.lognormal(0.3 * codes),
            "calls": generator.poisson(2 + codes / 2),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(generator.integers(400 + 90 * codes), "D"),
        }
    )
    return table, pd.Series(np.array(["low", "mid", "high"])[codes], name="grade")


@pytest.fixture(scope="session")
def tuned(mixed):
    return NaiveBayes().fit(*mixed)


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if path is None:
        pytest.skip("Chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


@pytest.fixture
def visit(browser):
    """Open a file or an address in headless Chromium. An error in its scripts fails the test."""
    errors, tabs = [], []

    def open_tab(where, **options):
        tabs.append(tab := browser.new_page(**options))
        tab.on("pageerror", lambda error: errors.append(error))
        tab.goto(where if isinstance(where, str) else where.as_uri(), timeout=120_000)
        return tab

    yield open_tab
    for tab in tabs:
        tab.close()
    assert not errors


@pytest.fixture
def filled_in(visit, tmp_path, monkeypatch):
    """What the form of a model, or at an address, shows at first and after each row is typed in."""
    monkeypatch.setattr(cards, "svg", lambda *_, **__: "")

    def fill(model, rows):
        if isinstance(model, str):
            return visit(model).evaluate(FILL_IN, rows)
        model.report(tmp_path / "report.html")
        return visit(tmp_path / "report.html").evaluate(FILL_IN, rows)

    return fill
