import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from naively import NaiveBayes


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


@pytest.fixture
def browse(tmp_path):
    """Run the body of a function at the end of a page in headless Chromium, and return what it returns."""
    chromium = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if chromium is None:
        pytest.skip("Chromium is not on PATH")

    def run(path, body):
        script = f"document.title = 'result ' + JSON.stringify((() => {{ {body} }})())"
        copy = tmp_path / "driven.html"
        copy.write_text(f"{path.read_text('utf-8')}<script>{script}</script>", "utf-8")
        flags = ["headless", "dump-dom", "no-first-run", f"user-data-dir={tmp_path / 'profile'}"]
        flags += [
            f"disable-{what}" for what in ("gpu", "quic", "background-networking", "component-update", "sync")
        ]
        flags += ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
        command = [chromium, *(f"--{flag}" for flag in flags), copy.as_uri()]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300, check=True)
        found = re.search(r"<title>result (.*?)</title>", done.stdout)
        assert found, f"The script failed: {done.stderr[-2000:]}"
        return json.loads(html.unescape(found[1]))

    return run
