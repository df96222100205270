"""One trainer gives one model, wherever the rows come from."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from naively import DataError
from naively.data.rows import match
from naively.io.options import ReadOptions
from naively.io.training_files import open_for_training
from naively.model.dataset import Dataset, Examples, count_all
from naively.model.metadata import Metadata
from naively.model.record import to_record
from naively.model.trainer import Trainer
from naively.settings import Settings
from naively.stats.records import DamagedError, same_record

rng = np.random.default_rng(0)
Y = rng.integers(0, 2, 200)
X = pd.DataFrame(
    {"size": rng.normal(Y).round(2), "shade": np.array(list("rgb"))[Y + rng.integers(0, 2, 200)]}
)


class Halves(Dataset):
    def __init__(self, x):
        self.x = x

    def sample(self):
        return Examples(X, Y)

    def draw(self, sample, most, seed):
        return sample

    def count(self, model, tuning=None):
        return count_all([Examples(self.x[:90], Y[:90]), Examples(self.x[90:], Y[90:])], model, tuning)


def scores(model):
    return model.scorer.joint(match(X, model.schema))


@pytest.mark.parametrize("mode", ["plain", "tuned"])
def test_memory_batches_and_a_file_give_the_same_model(mode, tmp_path):
    settings, path = Settings(mode), tmp_path / "rows.csv"
    X.assign(kind=Y).to_csv(path, index=False)
    expected = Trainer(Examples(X, Y)).fit(settings)
    with open_for_training([path], ReadOptions(), settings) as files:
        models = Trainer(Halves(X)).fit(settings), Trainer(files).fit(settings)
    assert (expected.tuning is None) == (mode == "plain")
    for model in models:
        assert (model.counts.labels, model.tuned_on) == ([0, 1], expected.tuned_on)
        assert_allclose(scores(model), scores(expected), atol=1e-6)


def test_a_fault_in_the_last_batch_leaves_neither_counts_nor_a_tuning():
    model = Trainer(Examples(X[:8], Y[:8])).fit(Settings())
    before = to_record(model.copy())
    with pytest.raises(DataError, match="infinity"):
        Trainer(Halves(X.assign(size=X["size"].mask(X.index == 199, np.inf)))).learn(model)
    assert same_record(to_record(model), before)
    Trainer(Halves(X)).learn(model)
    assert sum(model.tuned_on.values()) == 208


def test_metadata_survives_its_record_and_a_merge_fills_its_gaps():
    mine, theirs = (
        Metadata(weight_column="n", declared=("a", 2)),
        Metadata(None, "m", True, declared=(2, "b")),
    )
    assert mine.to_record() == {"weight column": "n", "declared classes": ["a", 2]}
    assert Metadata.from_record(mine.to_record()) == mine
    assert mine.merged(theirs) == Metadata(None, "n", True, declared=("a", 2, "b"))
    for damaged in {"weight column": 3}, {"declared classes": [[]]}:
        with pytest.raises(DamagedError):
            Metadata.from_record(damaged)
