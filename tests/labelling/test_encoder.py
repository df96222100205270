import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_softmax
from scipy.stats import multivariate_normal

import naively
from naively import ModelError, NaiveBayes, SettingError
from naively.data.encoder import open_encoder

hub = pytest.importorskip("huggingface_hub", reason='needs the extra: pip install ".[embed]"')
pytest.importorskip("tokenizers", reason='needs the extra: pip install ".[embed]"')

NAME = "Xenova/all-MiniLM-L6-v2"
FOODS = (
    "bread cheese soup pasta apples rice curry salad cake sausages noodles honey beans pie fish eggs butter"
)
SPORTS = (
    "tennis golf rugby hockey boxing cricket rowing skiing judo chess polo darts soccer squash surfing karate"
)
X = [f"all about {word}" for word in f"{FOODS} {SPORTS}".split()]
Y = ["food"] * 17 + ["sport"] * 16
NEW = ["a delicious pizza", "he scored in the basketball final", None]


@pytest.fixture(scope="module", autouse=True)
def encoder():
    try:
        return open_encoder(NAME)
    except ModelError:
        pytest.skip(f"{NAME} is not cached, and the hub cannot be reached")


def fitted(mode="plain", name=NAME, rows=slice(None)):
    return NaiveBayes(mode, text={"encoder": name}).fit(X[rows], Y[rows])


@pytest.mark.parametrize("mode", ["plain", "tuned"])
def test_words_that_were_never_seen_are_understood(mode):
    model = fitted(mode)
    assert model.describe()["tuned"] == (mode == "tuned")
    assert model.predict(NEW[:2]).tolist() == ["food", "sport"]
    assert model.predict_one(NEW[0])["food"] == pytest.approx(model.predict_proba(NEW)[0, 0])
    why = model.explain(NEW[0])
    assert why.reasons()[0].text == why.top_reasons(1)["reason_1"][0] == "the overall sense of the text"
    assert "the sentence embedding" in why.steps()
    assert NAME in model.summary()
    assert "<h1>" in model.report()


def test_the_term_is_a_gaussian_with_one_shrunken_covariance(encoder):
    vectors, classes = encoder.embed(X).astype(float), np.unique(Y, return_inverse=True)[1]
    means = np.array([vectors[classes == c].mean(0) for c in (0, 1)])
    within = (vectors - means[classes]).T @ (vectors - means[classes])
    covariance = (within + 2 * (np.trace(within) + 0.5) / 32 * np.eye(384)) / (31 + 768)
    own = np.array([multivariate_normal(mean, covariance).logpdf(encoder.embed(NEW[:2])) for mean in means]).T
    words = NaiveBayes("plain").fit(X, Y).predict_log_proba(NEW)
    assert_allclose(
        fitted().predict_log_proba(NEW), log_softmax(words + np.vstack([own, [0, 0]]), 1), atol=1e-4
    )


def test_it_learns_forgets_and_merges_like_any_count():
    half, rest = slice(0, None, 2), slice(1, None, 2)
    whole, part = fitted().predict_log_proba(NEW), fitted(rows=half).predict_log_proba(NEW)
    assert_allclose(fitted(rows=half).partial_fit(X[rest], Y[rest]).predict_log_proba(NEW), whole, atol=1e-8)
    assert_allclose(
        fitted(rows=half).merge(fitted(rows=rest), plain=True).predict_log_proba(NEW), whole, atol=1e-8
    )
    assert_allclose(fitted().forget(X[rest], Y[rest]).predict_log_proba(NEW), part, atol=1e-8)
    with pytest.raises(ModelError, match="same encoder"):
        fitted().merge(NaiveBayes("plain").fit(X, Y))


def test_a_moved_or_changed_encoder_is_a_clear_error(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "old").mkdir()
    for file in "tokenizer.json", "onnx/model_quantized.onnx":
        shutil.copy(hub.hf_hub_download(NAME, file, local_files_only=True), "old")
    (tmp_path / "d.csv").write_text("text,y\n" + "".join(f"{x},{y}\n" for x, y in zip(X, Y, strict=True)))
    assert cli("train", "d.csv", "--encoder", "old", "-o", "m.nb").status == 0
    shutil.move("old", "new")
    assert "is not on this machine" in cli("predict", "m.nb", "d.csv").err
    assert cli("show", "m.nb").status == 0
    monkeypatch.setenv("NAIVELY_ENCODER", "new")
    assert_allclose(naively.load("m.nb").predict_proba(NEW), fitted("tuned").predict_proba(NEW), atol=1e-6)
    with open("new/tokenizer.json", "a") as file:
        file.write("\n")
    assert "has changed" in cli("predict", "m.nb", "d.csv").err
    (tmp_path / "new/model_quantized.onnx").write_text("no network")
    with pytest.raises(ModelError, match="does not work as a sentence encoder"):
        fitted(name="new")


def test_an_encoder_needs_its_files_and_a_text(tmp_path):
    with pytest.raises(ModelError, match="Found no encoder"):
        fitted(name=tmp_path)
    with pytest.raises(SettingError, match="no column is read as text"):
        NaiveBayes(text={"encoder": NAME}).fit([[1.0], [2.0]], ["a", "b"])
