import errno
import io
import json
import os
import pickle
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose

from naively import ModelError, NaiveBayes, load

FAMILIES = ["gaussian", "kernel", "lognormal", "poisson", "bernoulli", "categorical", "ignore"]
rng = np.random.default_rng(0)
Y = rng.integers(0, 3, 300)
TABLE = {name: 1.0 + rng.poisson(1 + Y) for name in [*FAMILIES, "m1", "m2", "c1", "c2"]}
TABLE["bernoulli"] = TABLE["bernoulli"] > 2
TABLE["text"] = [f"word{label} and word{rng.integers(9)}" for label in Y]
CHOSEN = dict(zip(TABLE, [*FAMILIES, *["multinomial"] * 2, *["complement"] * 2, "text"], strict=True))


@pytest.fixture(scope="module", params=["plain", "tuned"])
def model(request):
    labels = np.array(["$array", "é\0\ud800", 7], object)[Y]
    return NaiveBayes(request.param, families=CHOSEN, alpha=0.5).fit(
        TABLE, labels, np.linspace(0.5, 2, len(Y))
    )


@pytest.fixture
def saved(model, tmp_path):
    model.save(tmp_path / "m.nb")
    return tmp_path / "m.nb"


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewrite(path, contents, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in contents.items():
            archive.writestr(name, content)


def npy(array):
    np.save(buffer := io.BytesIO(), array, allow_pickle=True)
    return buffer.getvalue()


def test_a_saved_model_is_the_same_model(model, saved, tmp_path):
    opened = load(saved)
    assert_allclose(opened.predict_proba(TABLE), model.predict_proba(TABLE), 1e-12)
    assert opened.classes_.tolist() == [7, "$array", "é\0\ud800"]
    assert opened.get_params() == model.get_params()
    opened.save(tmp_path / "again.nb")
    assert (tmp_path / "again.nb").read_bytes() == saved.read_bytes()


def test_the_file_is_json_and_plain_arrays(saved):
    contents = members(saved)
    assert json.loads(contents.pop("model.json"))["version"] == 2
    assert all(
        np.load(io.BytesIO(content), allow_pickle=False).dtype.kind in "biuf" for content in contents.values()
    )


def test_a_full_disk_leaves_the_old_model(model, saved, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        model.empty_like().save(saved)
    assert (saved.read_bytes(), os.listdir(saved.parent)) == (before, ["m.nb"])


@pytest.mark.parametrize("content", [b"", b"a,b\n1,2\n", pickle.dumps({"format": "naively"})])
def test_a_foreign_file(tmp_path, content):
    (tmp_path / "m.nb").write_bytes(content)
    with pytest.raises(ModelError, match="not a naively model"):
        load(tmp_path / "m.nb")


def test_a_foreign_zip(tmp_path):
    np.savez(tmp_path / "m.npz", a=[1])
    with pytest.raises(ModelError, match="not a naively model"):
        load(tmp_path / "m.npz")


def test_a_newer_file(saved):
    contents = members(saved)
    rewrite(
        saved, contents | {"model.json": json.dumps(json.loads(contents["model.json"]) | {"version": 99})}
    )
    with pytest.raises(ModelError, match=r"(?s)format 99.*Upgrade"):
        load(saved)


def test_a_file_that_inflates_absurdly(saved):
    rewrite(saved, members(saved) | {"0.npy": bytes(100 << 20)}, zipfile.ZIP_DEFLATED)
    with pytest.raises(ModelError, match="inflate"):
        load(saved)


def test_cut_off_and_flipped_bytes_never_give_another_answer(model, saved):
    whole, expected = saved.read_bytes(), model.predict_proba(TABLE)
    refused = 0
    for place in np.random.default_rng(1).integers(4, len(whole), 60):
        for damaged in whole[:place], whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :]:
            saved.write_bytes(damaged)
            try:
                opened = load(saved)
            except ModelError:
                refused += 1
            else:
                assert_allclose(opened.predict_proba(TABLE), expected, 1e-12)
    assert refused > 60


def test_every_array_is_checked(saved):
    contents = members(saved)
    for name in contents.keys() - {"model.json"}:
        array = np.load(io.BytesIO(contents[name]))
        wrong = [array[None], array.astype(object)]
        if array.size and array.dtype.kind == "f":
            wrong.append(np.full_like(array, np.nan))
        if array.size and array.dtype.kind == "i":
            wrong.append(np.full_like(array, np.iinfo(array.dtype).min))
        for other in wrong:
            rewrite(saved, contents | {name: npy(other)})
            with pytest.raises(ModelError, match="damaged"):
                load(saved)


def test_skops_which_mlflow_saves_with_needs_only_the_estimator_trusted(tuned, mixed):
    skops = pytest.importorskip("skops.io")
    copy = skops.loads(skops.dumps(tuned), trusted=["naively.estimators.bayes.NaiveBayes"])
    assert np.array_equal(copy.predict_proba(mixed[0]), tuned.predict_proba(mixed[0]))
