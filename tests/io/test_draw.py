"""The rows that are drawn from files for tuning."""

import numpy as np
import pandas as pd
import pytest

from naively.io import inputs
from naively.io.options import ReadOptions
from naively.io.training_files import open_for_training
from naively.model.dataset import Examples
from naively.settings import Settings


@pytest.mark.parametrize("weight", [None, "w"])
def test_files_draw_the_rows_that_their_rates_draw_in_memory(form, weight, tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "CHUNK_BYTES", 200_000)
    rows, rng = np.arange(70_000), np.random.default_rng(0)
    labels = np.where(rows % 2000 == 7, "rare", rng.choice(["a", "b, c", ""], len(rows), p=[0.6, 0.3, 0.1]))
    frame = pd.DataFrame({"row": rows, "w": rows % 3, "word": rng.choice(["x", "y"], len(rows)), "y": labels})
    paths = [tmp_path / "1.csv", tmp_path / "2.csv"]
    paths[0].write_text(frame[:40_000].to_csv(index=False).replace("\n500,", "\n\n500,"))
    frame[40_000:].to_csv(paths[1], index=False)
    with open_for_training(paths, ReadOptions(), Settings(), "y", weight) as files:
        drawn = files.draw(files.sample(), 20_000, 0)
    frame = frame[(frame.y != "") & ((frame.w > 0) | (weight is None))]
    expected = frame[drawn.rates.draws(Examples(frame, frame.y).classes()[0], 0)]
    assert len(expected) == pytest.approx(20_000, rel=0.05)
    assert (expected.y == "rare").sum() == (frame.y == "rare").sum()
    assert drawn.x["row"].to_list() == expected.row.tolist()
    assert drawn.x["word"].to_list() == expected.word.tolist()
    assert list(drawn.y) == expected.y.tolist()
