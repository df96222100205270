"""Fitting and predicting on Dask and Spark give what one machine does."""

import os
import signal
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from naively import DataError, ModelError, NaiveBayes, SettingError, distributed
from naively.data.inference import SAMPLE_ROWS
from naively.distributed.api import frame_of
from naively.distributed.engine import FAN_IN
from naively.model import trainer
from naively.model.dataset import Examples
from naively.stats.records import same_record


def table(length):
    rng = np.random.default_rng(0)
    kind = np.sort(rng.integers(0, 3, length))
    words = np.where(rng.random((length, 6)) < 0.2, 9 * kind[:, None], 50) + rng.integers(0, 9, (length, 6))
    return pd.DataFrame(
        {
            "id": np.arange(length),
            "size.cm": pd.Series(rng.normal(kind)).mask(rng.random(length) < 0.1),
            "colour": pd.Series(np.array(list("rgbkw"))[kind + rng.integers(0, 3, length)]).mask(
                rng.random(length) < 0.1
            ),
            "flag": rng.random(length) < 0.2 + 0.2 * kind,
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 99, length) + 20 * kind, "D"),
            "note": [" ".join(f"w{word}" for word in row) for row in words],
            "kind": np.array(["ant", "bee", "cat"])[kind],
        }
    )


TABLE = table(600)


def cut(rows, *ends):
    """As the rows are sorted by class, the first partitions hold one class each."""
    return [rows[start:end] for start, end in zip([0, *ends], [*ends, None], strict=True)]


def alone(rows, weight=None, **options):
    features = rows.drop(columns=["kind", *[weight] * bool(weight)])
    return NaiveBayes(**options).fit(features, rows["kind"], weight and rows[weight])


def assert_same(found, expected, rows):
    assert same_record(found._model.schema.to_record(), expected._model.schema.to_record())
    assert found._model.target == "kind"
    assert found.classes_.tolist() == expected.classes_.tolist()
    assert_allclose(found.class_count_, expected.class_count_)
    # Tuned text is scored in single precision.
    tolerance = 1e-9 if expected.mode == "plain" else 1e-4
    assert_allclose(
        found.predict_joint_log_proba(rows), expected.predict_joint_log_proba(rows), atol=tolerance
    )


@pytest.mark.parametrize("mode", ["plain", "tuned"])
def test_the_model_is_that_of_one_machine(engine, mode):
    frame = engine.frame(*cut(TABLE, 0, 1, 100, 100))
    assert_same(distributed.fit(frame, "kind", mode=mode), alone(TABLE, mode=mode), TABLE)


def test_weights_options_and_a_tree_of_many_partitions(engine):
    rows = TABLE.assign(times=np.resize([0, 1, 2.5, 0.1], 600), kind=TABLE["kind"] == "bee")
    options = {"mode": "plain", "alpha": 0.5, "families": {"size.cm": "kernel"}, "priors": [0.3, 0.7]}
    frame = engine.frame(*cut(rows, *range(10, 10 * FAN_IN + 20, 10)))
    assert_same(
        distributed.fit(frame, "kind", weight="times", **options), alone(rows, "times", **options), rows
    )


def test_a_large_frame_sends_only_the_sample_that_one_machine_would_draw(engine, monkeypatch):
    numbers = np.arange(SAMPLE_ROWS + 20_000)
    # The first rows alone would make "note" a category.
    notes = np.where(
        numbers < 1000,
        np.char.add("n", (numbers % 3).astype(str)),
        np.char.add("say it is w", (numbers % 500).astype(str)),
    )
    rows = pd.DataFrame({"number": numbers, "note": notes, "kind": numbers // 30_000})
    samples, infer = [], Examples.infer_schema
    monkeypatch.setattr(
        Examples, "infer_schema", lambda rows, *rest: samples.append(rows.x) or infer(rows, *rest)
    )
    found = distributed.fit(engine.frame(*cut(rows, 5, 5, 40_000)), "kind", mode="plain")
    drawn = np.sort(np.random.default_rng(0).choice(len(rows), SAMPLE_ROWS, replace=False))
    assert np.array_equal(samples[0]["number"], drawn)
    assert_same(found, alone(rows, mode="plain"), rows[::500])


def test_a_large_frame_draws_a_rare_class_and_keeps_groups_as_one_machine_does(engine, monkeypatch):
    monkeypatch.setattr(trainer, "TUNING_ROWS", 0)
    rng, length = np.random.default_rng(0), SAMPLE_ROWS + 30_000
    kind = (np.arange(length) >= length - 90).astype(int)
    rows = pd.DataFrame({"size": rng.normal(3 * kind), "who": np.arange(length) // 3, "kind": kind})
    options = {"class_weight": {1: 5}, "interactions": 0}
    found = distributed.fit(engine.frame(*cut(rows, 5, 5, 40_000)), "kind", group="who", **options)
    expected = NaiveBayes(**options).fit(rows[["size"]], rows["kind"], groups=rows["who"])
    assert_same(found, expected, rows[["size"]][::500])


def test_a_fit_like_another_model_merges_with_it(engine):
    first, rest = alone(TABLE[::2]), TABLE[1::2]
    merged = first.merge(distributed.fit(engine.frame(*cut(rest, 100)), "kind", like=first))
    assert_same(merged, first.partial_fit(rest, rest["kind"]), TABLE)


@pytest.mark.parametrize(("mode", "labels"), [("tuned", ["ant", "bee", "cat"]), ("plain", [-1, 5, 20])])
def test_predictions_are_those_of_the_model_when_they_were_asked_for(engine, mode, labels):
    rows = TABLE.assign(kind=TABLE["kind"].map(dict(zip(["ant", "bee", "cat"], labels, strict=True))))
    model = alone(rows, mode=mode)
    answers = distributed.predict(
        model, engine.frame(*cut(rows.iloc[:, ::-1], 0, 250)), keep=["id", "size.cm"]
    )
    expected, predictions = model.predict_proba(rows), model.predict(rows)
    model.forget(rows[:150], rows["kind"][:150])
    found = engine.collect(answers)
    assert list(found) == ["id", "size.cm", "prediction", "confidence", *(f"p_{label}" for label in labels)]
    assert found["id"].tolist() == rows["id"].tolist()
    assert found["prediction"].tolist() == predictions.tolist()
    assert_allclose(found.iloc[:, 3:], np.column_stack([expected.max(1), expected]), atol=1e-9)


def test_faults_are_named(engine):
    rows = TABLE[["size.cm", "colour", "kind"]]
    model = alone(rows, mode="plain")
    frame = engine.frame(rows[:9], rows[9:12].assign(**{"size.cm": np.inf}))
    with pytest.raises(DataError, match=r'A row of partition 1: "inf" in column "size\.cm"'):
        distributed.fit(frame, "kind", like=model)
    with pytest.raises(DataError, match='Did you mean "kind"'):
        distributed.fit(frame, "kinds")
    with pytest.raises(DataError, match="no rows"):
        distributed.fit(engine.frame(rows[:0]), "kind")
    with pytest.raises(DataError, match="lacks the model's column"):
        distributed.predict(alone(TABLE, mode="plain"), frame)
    with pytest.raises(SettingError, match="Leave out"):
        distributed.fit(frame, "kind", like=model, alpha=2)
    with pytest.raises(ModelError, match="no rows"):
        distributed.predict(model.empty_like(), frame)


def test_a_local_frame_is_refused():
    with pytest.raises(DataError, match="not a Dask or Spark"):
        distributed.fit(TABLE, "kind")


def test_dask_categories_that_differ_by_partition(dask_engine):
    rows = TABLE[["id", "note", "kind"]]
    frame = dask_engine.frame(*cut(rows, 300)).astype({"note": "category", "kind": "category"})
    expected = alone(rows.astype({"note": "category"}), mode="plain")
    assert_same(distributed.fit(frame, "kind", mode="plain"), expected, rows)


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_a_dask_worker_is_killed_during_a_fit(dask_engine, tmp_path):
    client, mark = dask_engine.client, str(tmp_path / "killed")

    def arm():
        """The first worker to count a second partition dies, and takes its first counts with it."""
        count, calls = Examples.count, []

        def count_or_die(*arguments):
            calls.append(1)
            if len(calls) == 2 and not os.path.exists(mark):
                os.mkdir(mark)
                os.kill(os.getpid(), signal.SIGKILL)
            return count(*arguments)

        Examples.count = count_or_die
        return os.getpid()

    before = set(client.run(arm).values())
    found = distributed.fit(dask_engine.frame(*cut(TABLE, *range(50, 600, 50))), "kind", mode="plain")
    assert_same(found, alone(TABLE, mode="plain"), TABLE)
    client.wait_for_workers(2)
    assert before - set(client.run(os.getpid).values())


def test_dask_workers_do_not_import_scikit_learn(dask_engine):
    frame = dask_engine.frame(*cut(TABLE, 200, 400))
    distributed.predict(distributed.fit(frame, "kind"), frame).compute()
    modules = dask_engine.client.run(lambda: {"sklearn", "naively.distributed.work"} & set(sys.modules))
    assert set().union(*modules.values()) == {"naively.distributed.work"}


def test_spark_workers_do_not_import_scikit_learn(spark_engine):
    frame = spark_engine.frame(TABLE)
    distributed.predict(distributed.fit(frame, "kind"), frame).count()

    def imported(batches):
        names = sorted({"sklearn", "naively.distributed.work"} & set(sys.modules))
        for batch in batches:
            yield batch.from_pydict({"name": ["", *names]})

    # Spark uses its Python workers again, so these tasks meet those that counted and predicted.
    found = spark_engine.session.range(8, numPartitions=8).mapInArrow(imported, "name string").collect()
    assert {row.name for row in found} == {"", "naively.distributed.work"}


def test_spark_matches_names_without_case(spark_engine):
    rows = TABLE[["id", "colour", "kind"]].assign(times=2.0)
    frame = spark_engine.frame(rows)
    model = distributed.fit(frame, "KIND", weight="Times", mode="plain")
    assert_same(model, alone(rows, "times", mode="plain"), rows)
    assert distributed.predict(model, frame, keep="ID").columns[:2] == ["id", "prediction"]


def test_spark_fits_columns_that_differ_only_in_case(spark_engine):
    rows = TABLE[["size.cm", "colour", "kind"]].set_axis(["a", "A", "kind"], axis=1)
    frame = spark_engine.frame(rows.set_axis(["a", "b", "kind"], axis=1)).toDF("a", "A", "kind")
    model = distributed.fit(frame, "kind", mode="plain")
    assert_same(model, alone(rows, mode="plain"), rows)
    answers = spark_engine.collect(distributed.predict(model, frame, keep="A"))
    assert answers["prediction"].tolist() == model.predict(rows).tolist()


def test_spark_refuses_answers_that_it_could_not_tell_apart(spark_engine):
    rows = TABLE[["colour", "kind"]].assign(Confidence=1)
    frame = spark_engine.frame(rows)
    with pytest.raises(DataError, match='"Confidence", "confidence"'):
        distributed.predict(alone(rows, mode="plain"), frame, keep="Confidence")
    with pytest.raises(DataError, match='"p_ANT", "p_ant"'):
        distributed.predict(alone(rows.replace("bee", "ANT"), mode="plain"), frame)


def test_spark_still_draws_a_uniform_sample_if_the_rows_have_moved(spark_engine):
    frame = frame_of(spark_engine.session.range(10_000, numPartitions=2))
    sample = frame.sample(lambda lengths: [np.arange(500) + length - 100 for length in lengths])
    assert 900 < len(sample) <= 1000
    assert np.mean(sample["id"]) == pytest.approx(5000, abs=400)


def test_decisions_reasons_and_declared_classes_are_those_of_one_machine(engine):
    rows, costs = TABLE[["size.cm", "colour", "kind"]], {"bee": 4}
    model = NaiveBayes("plain").partial_fit(rows.iloc[:, :2], rows["kind"], ["ant", "asp", "bee", "cat"])
    blank = rows[:1].assign(**{"size.cm": np.nan, "colour": "new"})
    frame, rows = engine.frame(rows, blank), pd.concat([rows, blank])
    found = engine.collect(distributed.predict(model, frame, costs=costs, min_confidence=0.4, reasons=1))
    assert list(found) == ["prediction", "confidence", "p_ant", "p_asp", "p_bee", "p_cat", "reason_1"]
    assert_allclose(found.iloc[:, 2:6], model.predict_proba(rows), atol=1e-9)
    assert found["prediction"].fillna("").tolist() == [x or "" for x in model.decide(rows, costs, 0.4)]
    reasons = model.explain(rows).top_reasons(1, costs=costs)["reason_1"]
    assert found["reason_1"].fillna("").tolist() == reasons.fillna("").tolist()
