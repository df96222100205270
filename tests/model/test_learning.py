"""Learning, forgetting and merging through `NaiveBayes`."""

import threading
import tracemalloc
import warnings
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from naively import DataError, ModelError, NaiveBayes, NaivelyWarning, load
from naively.model.metadata import Metadata

DRINKS, WHO = pd.DataFrame({"drink": ["tea", "tea", "jam", "jam"]}), ["a", "a", "a", "b"]


def plain(**options):
    return NaiveBayes(mode="plain", **options)


def table(length, classes=(0, 1, 2), seed=0):
    """Each class has its own corner of the plane, and a favourite colour."""
    rng = np.random.default_rng(seed)
    y = rng.choice(classes, length)
    colour = np.array(list("rgbk"))[np.where(rng.random(length) < 0.5, y, rng.integers(0, 4, length))]
    x = {"across": rng.normal(3.0 * (y % 2)), "up": rng.normal(3.0 * (y // 2)), "colour": colour}
    return pd.DataFrame(x), y


def texts(length, classes=(0, 1, 2), seed=0):
    rng = np.random.default_rng(seed)
    y = rng.choice(classes, length)
    words = np.where(rng.random((length, 8)) < 0.3, 20 * y[:, None], 100) + rng.integers(0, 20, (length, 8))
    return [" ".join(f"w{word}" for word in row) for row in words], y


def saved(model, folder):
    model.save(folder / "model.nb")
    return (folder / "model.nb").read_bytes()


class TestLearning:
    @pytest.mark.parametrize("seed", range(3))
    def test_any_split_and_order_equals_one_fit(self, seed, form):
        (x, y), rng = table(200), np.random.default_rng(seed)
        model = plain()
        for rows in np.split(rng.permutation(200), np.sort(rng.integers(1, 201, 12))):
            model.partial_fit(x.iloc[rows], y[rows])
        assert_allclose(model.predict_joint_log_proba(x), plain().fit(x, y).predict_joint_log_proba(x))

    def test_a_whole_weight_is_so_many_rows(self):
        (x, y), times = table(60), np.arange(60) % 4
        rows = np.repeat(np.arange(60), times)
        repeated = plain().fit(x.iloc[rows], y[rows])
        assert_allclose(plain().fit(x, y, times).predict_proba(x), repeated.predict_proba(x))

    def test_a_refused_batch_changes_nothing(self, tmp_path):
        x, y = table(50)
        model = plain().fit(x, y)
        before = saved(model, tmp_path)
        with pytest.raises(DataError, match="infinity"):
            model.partial_fit(x.assign(colour="new", up=np.inf), y + 7)
        assert saved(model, tmp_path) == before

    def test_a_small_batch_of_known_fractional_labels_is_no_measurement(self):
        x, y = np.arange(60.0)[:, None], np.arange(60) % 5 + 0.5
        model = plain().fit(x, y).partial_fit(x[:5], y[:5]).forget(x[:6], y[:6])
        assert model.class_count_.tolist() == [11, 12, 12, 12, 12]
        with pytest.raises(DataError, match="continuous"):
            model.partial_fit(x, x[:, 0] / 7)

    @pytest.mark.parametrize("kind", ["categories", "sparse", "text", "tuned text"])
    def test_a_small_update_allocates_little_however_large_the_model(self, kind):
        size = 200_000

        def rows(numbers):
            if kind == "sparse":
                return sp.csr_array(
                    (np.ones(len(numbers)), numbers, np.arange(len(numbers) + 1)), (len(numbers), 2 * size)
                )
            values = [f"v{number}" for number in numbers]
            return {"value": values} if kind == "categories" else values

        families = "categorical" if kind == "categories" else None
        model = NaiveBayes("tuned" if kind == "tuned text" else "plain", families=families)
        model.fit(rows(np.arange(100)), np.arange(100) % 2)
        peaks = []
        with warnings.catch_warnings(action="ignore", category=NaivelyWarning):
            model.partial_fit(rows(np.arange(size)), np.arange(size) % 2)
            for step in range(9):
                x = rows(np.array([step, size + step]))
                tracemalloc.start()
                model.partial_fit(x, [0, 1])
                peaks.append(tracemalloc.get_traced_memory()[1])
                tracemalloc.stop()
        # A copy of the counts would take 8 bytes a value. Growing takes one now and then.
        assert np.median(peaks) < size

    @pytest.mark.parametrize("mode", ["plain", "tuned"])
    def test_threads_predict_with_whole_models_while_others_learn_and_forget(self, mode):
        (x, y), (more, labels) = table(300), table(20, [3], seed=1)
        x, more = x.assign(note=texts(300)[0]), more.assign(note=texts(20, [3])[0])
        model, probe, done = NaiveBayes(mode).fit(x, y), x[:4].to_dict("list"), threading.Event()
        without = model.predict_proba(probe)
        states = {3: without, 4: model.partial_fit(more, labels).predict_proba(probe)}

        def predict():
            while True:
                found = model.predict_proba(probe)
                assert_allclose(found, states[found.shape[1]], atol=1e-9)
                if done.wait(0.001):
                    return

        with ThreadPoolExecutor(4) as pool:
            readers = [pool.submit(predict) for _ in range(4)]
            try:
                for _ in range(15):
                    model.forget(more, labels).partial_fit(more, labels)
            finally:
                done.set()
        for reader in readers:
            reader.result()

    def test_threads_that_learn_at_once_lose_no_row(self):
        x, y = table(400, range(4))
        model = plain().fit(x[:2], y[:2])
        parts = [(x[row : row + 2].copy(), y[row : row + 2]) for row in range(2, 400, 2)]
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda part: model.partial_fit(*part), parts))
        assert_allclose(model.predict_proba(x), plain().fit(x, y).predict_proba(x))


@pytest.mark.parametrize("make", [table, texts])
class TestTuning:
    def test_a_new_class_competes_fairly(self, make):
        first, second = make(900), make(200, [3], seed=1)
        model = NaiveBayes().fit(*first).partial_fit(*second)
        x, y = make(1000, range(4), seed=2)
        textbook = plain().fit(*first).partial_fit(*second).predict(x)
        found = model.predict(x)
        for rows in y == 3, y != 3:
            assert np.mean(found[rows] == y[rows]) > np.mean(textbook[rows] == y[rows]) - 0.07

    def test_growth_makes_it_stale_and_that_is_said_once(self, make):
        model = NaiveBayes().fit(*make(100))
        with warnings.catch_warnings(action="error"):
            model.partial_fit(*make(190))
        with pytest.warns(NaivelyWarning, match="made for 100 rows and the model now holds 310"):
            model.partial_fit(*make(20))
        with warnings.catch_warnings(action="error"):
            model.partial_fit(*make(20))

    def test_new_classes_make_it_stale(self, make):
        with pytest.warns(NaivelyWarning, match="50% of the rows are in classes that it never saw"):
            NaiveBayes().fit(*make(100)).partial_fit(*make(100, [3]))

    def test_it_waits_for_a_batch_large_enough(self, make):
        model, textbook, (x, y) = NaiveBayes(), plain(), make(500, seed=9)
        for seed in range(3):
            model.partial_fit(*make(12, seed=seed))
            textbook.partial_fit(*make(12, seed=seed))
            assert_allclose(model.predict_proba(x), textbook.predict_proba(x))
        model.partial_fit(*make(400, seed=4))
        textbook.partial_fit(*make(400, seed=4))
        assert not np.allclose(model.predict_proba(x), textbook.predict_proba(x), atol=1e-3)
        assert model.score(x, y) > textbook.score(x, y) - 0.03
        model.forget(*make(12, seed=0))
        assert model.class_count_.sum() == 424

    def test_shards_of_one_tuning_merge_exactly(self, make):
        x, y = make(300)
        model = NaiveBayes().fit(x, y)
        a, b, c = (
            model.empty_like().partial_fit(x[part], y[part])
            for part in (slice(1), slice(1, 90), slice(90, None))
        )
        assert_allclose(c.merge(a, b).predict_proba(x), model.predict_proba(x), atol=1e-9)

    def test_models_tuned_apart_are_refused_with_the_ways_out(self, make):
        first, second = make(200), make(200, seed=1)
        a, b = NaiveBayes().fit(*first), NaiveBayes().fit(*second)
        with pytest.raises(ModelError, match=r"(?s)tuned apart.*--like.*--plain"):
            a.merge(b)
        textbook = plain().fit(*first).partial_fit(*second)
        assert_allclose(a.merge(b, plain=True).predict_proba(first[0]), textbook.predict_proba(first[0]))


def test_a_late_batch_that_lacks_the_earlier_classes_is_not_tuned_on():
    first, second, (x, _) = table(500, [0]), table(500, [1, 2], seed=1), table(20)
    model, textbook = (NaiveBayes(mode).fit(*first).partial_fit(*second) for mode in ("tuned", "plain"))
    assert_allclose(model.predict_proba(x), textbook.predict_proba(x))


class TestForgetting:
    @pytest.mark.parametrize("weight", [1, 0.3])
    @pytest.mark.parametrize("mode", ["plain", "tuned"])
    def test_emptied_values_words_and_classes_leave_the_file(self, tmp_path, mode, weight):
        x, y = table(100)
        model = NaiveBayes(mode).fit(x.assign(note=texts(100)[0]), y.astype(str))
        secret = x[:2].assign(colour="zqcolour", note="zqword w100"), ["zqclass", "0"], [weight, 1]

        def traces():
            model.save(tmp_path / "model.nb")
            with zipfile.ZipFile(tmp_path / "model.nb") as file:
                content = b"".join(map(file.read, file.namelist()))
            return [word in content for word in (b"zqcolour", b"zqword", b"zqclass")]

        model.partial_fit(*secret[:2], sample_weight=secret[2])
        assert all(traces())
        model.forget(*secret)
        assert not any(traces())

    @pytest.mark.parametrize(
        ("change", "complaint"),
        [
            ({"colour": "mauve"}, 'column "colour", the value "mauve" was never learned'),
            ({"up": 1e4}, 'column "up", their numbers do not fit'),
            ({"note": "unheard"}, 'column "note", they hold "unheard"'),
            ({"calls": 9}, 'column "calls"'),
            ({"flag": True}, 'column "flag"'),
            ({"flag": None}, 'column "flag"'),
            ({"colour": None}, 'column "colour", they have missing cells'),
        ],
    )
    def test_rows_that_were_not_learned_are_refused_and_change_nothing(self, tmp_path, change, complaint):
        x, y = table(40)
        x = x.assign(note=texts(40)[0], calls=0, flag=False)
        model = plain(families={"calls": "poisson"}).fit(x, y)
        before = saved(model, tmp_path)
        with pytest.raises(DataError, match=complaint):
            model.forget(x[:1].assign(**change), y[:1])
        assert saved(model, tmp_path) == before

    def test_a_remainder_lost_to_rounding_is_refused(self):
        model = plain().fit([[0], [2], [4], [6], [1e12]], [0, 0, 1, 1, 1])
        with pytest.raises(DataError, match=r"(?s)rounding error would swamp.*Train again"):
            model.forget([[1e12]], [1])

    def test_a_model_that_forgot_everything_is_saved_and_learns_again(self, tmp_path):
        plain().fit(DRINKS, WHO).forget(DRINKS, WHO).save(tmp_path / "empty.nb")
        model = load(tmp_path / "empty.nb").partial_fit(DRINKS, WHO)
        assert model.predict_proba(DRINKS[:1])[0, 0] == pytest.approx(27 / 32)


class TestMerging:
    def test_the_inputs_are_neither_changed_nor_shared(self, tmp_path):
        x, y = table(90)
        x = x.assign(note=texts(90)[0], flag=x["up"] > 1)
        parts = [plain(families={"up": "kernel"}).fit(x[a : a + 30], y[a : a + 30]) for a in (0, 30, 60)]
        before = [saved(part, tmp_path) for part in parts]
        merged = parts[0].merge(*parts[1:])
        assert_allclose(merged.predict_proba(x), parts[2].merge(parts[0].merge(parts[1])).predict_proba(x))
        merged.partial_fit(x, y).forget(x[:30], y[:30])
        assert [saved(part, tmp_path) for part in parts] == before
        after = saved(merged, tmp_path)
        for part in parts:
            part.partial_fit(x, y)
        assert saved(merged, tmp_path) == after

    def test_a_model_merged_with_itself_counts_twice(self):
        model = plain().fit(DRINKS, WHO)
        assert_array_equal(model.merge(model).class_count_, [6, 2])

    @pytest.mark.parametrize(
        ("other", "difference"),
        [
            (lambda: plain().fit(DRINKS.assign(size=1), WHO), 'only one of them has "size"'),
            (
                lambda: plain().fit({"drink": [1.5, 2, 3, 4]}, WHO),
                r'"drink" is category \(categorical\) in one and number',
            ),
            (lambda: plain(alpha=2).fit(DRINKS, WHO), "alpha"),
            (lambda: plain(priors="uniform").fit(DRINKS, WHO), "priors"),
            (lambda: NaiveBayes().fit(DRINKS, WHO), "One model is plain and another is tuned"),
            (lambda: plain().fit(DRINKS, pd.Series(WHO, name="when")), 'predicts "who" and another "when"'),
        ],
    )
    def test_models_that_disagree_are_refused_with_the_difference(self, other, difference):
        with pytest.raises(ModelError, match=difference):
            plain().fit(DRINKS, pd.Series(WHO, name="who")).merge(other())

    def test_an_untuned_shard_is_refused_in_either_order(self):
        tuned, small = NaiveBayes().fit(*table(300)), NaiveBayes().fit(*table(10))
        for a, b in (tuned, small), (small, tuned):
            with pytest.raises(ModelError, match="too few rows to tune on"):
                a.merge(b)


def test_a_sealed_model_is_changed_in_no_way():
    sealed, other = plain().fit(DRINKS, WHO), plain().fit(DRINKS, WHO)
    sealed._model.metadata = Metadata(sealed="Use the mail filter.")
    for change in sealed.partial_fit, sealed.forget, lambda *_: other.merge(sealed):
        with pytest.raises(ModelError, match="Use the mail filter"):
            change(DRINKS, WHO)
