"""Set naively's Spark path beside MLlib's NaiveBayes, on one numeric frame and one of raw text.

Run `python benchmarks/spark.py` on a quiet machine. It prints a Markdown table. Both sides start from
the same cached frame, so MLlib's times include assembling its vectors, or tokenising.
"""

import argparse
import os
import statistics
import sys
import time

import pyspark
from pyspark.ml import Pipeline
from pyspark.ml.classification import NaiveBayes as MLlibNaiveBayes
from pyspark.ml.feature import CountVectorizer, Tokenizer, VectorAssembler
from pyspark.sql import SparkSession, functions

from naively import distributed
from naively.distributed.engine import frame_of
from naively.distributed.work import Counting, FrameColumns

CLASSES, COLUMNS, WORDS, VOCABULARY, PARTITIONS = 4, 20, 30, 20_000, 4
HEADER = (
    "Frame",
    "Mode",
    "Fit (s)",
    "MLlib fit (s)",
    "Ratio",
    "Predict (s)",
    "MLlib predict (s)",
    "Ratio",
    "Agreement",
    "Accuracy",
    "MLlib accuracy",
    "Bytes sent per partition",
)


def labelled(session, rows):
    return session.range(rows, numPartitions=PARTITIONS).selectExpr("id", f"double(id % {CLASSES}) AS label")


def numbers(session, rows, seed):
    """Normal columns, each shifted a little in one class."""
    columns = [
        f"randn({100 * (seed * COLUMNS + j)}) + IF(label = {j % CLASSES}, 0.5, 0) AS x{j}"
        for j in range(COLUMNS)
    ]
    return labelled(session, rows).selectExpr("label", *columns)


def texts(session, rows, seed):
    """Words by Zipf's law. For one in eight, each class has its own order of frequency."""
    rank = f"int(pow({VOCABULARY}, pmod(xxhash64(id, i, {seed}), 1000003) / 1000003.0))"
    shift = f"IF(pmod(xxhash64(i, id, {seed}, 1), 8) = 0, int(label) * 37, 0)"
    words = f"transform(sequence(1, {WORDS}), i -> concat('w', {rank} + {shift}))"
    return labelled(session, rows).selectExpr("label", f"array_join({words}, ' ') AS text")


def mllib_for(frame):
    if "text" in frame.columns:
        steps = [
            Tokenizer(inputCol="text", outputCol="words"),
            CountVectorizer(inputCol="words", outputCol="features"),
        ]
        return Pipeline(stages=[*steps, MLlibNaiveBayes(predictionCol="theirs")])
    assembler = VectorAssembler(inputCols=frame.columns[1:], outputCol="features")
    return Pipeline(stages=[assembler, MLlibNaiveBayes(modelType="gaussian", predictionCol="theirs")])


def timed(work, *arguments, **options):
    start = time.perf_counter()
    result = work(*arguments, **options)
    return result, time.perf_counter() - start


def share_equal(frame, a, b):
    return frame.agg(functions.avg((frame[a] == frame[b]).cast("double"))).first()[0]


def bytes_per_partition(model, frame):
    counting = Counting(model._model.empty_like(), FrameColumns(frame.columns[1:], "label"))
    return statistics.mean(map(len, frame_of(frame).count(counting)))


def compare(name, train, test, modes):
    """One row of the table for each mode. Prediction is timed on the training frame, as the larger."""
    theirs, their_fit = timed(mllib_for(train).fit, train)
    _, their_predict = timed(share_equal, theirs.transform(train), "label", "theirs")
    answered = theirs.transform(test).select(*test.columns, "theirs")
    for mode in modes:
        ours, fit = timed(distributed.fit, train, "label", mode=mode)
        _, predict = timed(share_equal, distributed.predict(ours, train, keep="label"), "label", "prediction")
        both = distributed.predict(ours, answered, keep=["label", "theirs"]).cache()
        pairs = ("prediction", "theirs"), ("prediction", "label"), ("theirs", "label")
        yield (
            name,
            mode,
            *(f"{fit:.1f}", f"{their_fit:.1f}", f"{fit / their_fit:.2f}"),
            *(f"{predict:.1f}", f"{their_predict:.1f}", f"{predict / their_predict:.2f}"),
            *(f"{share_equal(both, *pair):.2%}" for pair in pairs),
            f"{bytes_per_partition(ours, train):,.0f}",
        )


def start_spark(cores):
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    options = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": "4g",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": PARTITIONS,
    }
    session = SparkSession.builder.master(f"local[{cores}]").config(map=options).getOrCreate()
    session.sparkContext.setLogLevel("ERROR")
    return session


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="rows of the numeric frame")
    parser.add_argument("--documents", type=int, default=100_000, help="rows of the text frame")
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--modes", nargs="+", choices=["plain", "tuned"], default=["plain", "tuned"])
    given = parser.parse_args()
    cases = [
        (f"{given.rows:,} × {COLUMNS} numbers", numbers, given.rows),
        (f"{given.documents:,} texts of {WORDS} words", texts, given.documents),
    ]
    table = [HEADER, ("---", "---", *["--:"] * (len(HEADER) - 2))]
    with start_spark(given.cores) as session:
        for name, make, rows in cases:
            train, test = make(session, rows, 0).cache(), make(session, min(rows, 20_000), 1).cache()
            train.count()
            # Neither side should be timed while it loads its code and starts its workers.
            share_equal(mllib_for(test).fit(test).transform(test), "label", "theirs")
            distributed.predict(distributed.fit(test, "label", mode="plain"), test).count()
            table += compare(name, train, test, given.modes)
            session.catalog.clearCache()
    for row in table:
        print("|", " | ".join(row), "|")
    print(f"\nSpark {pyspark.__version__} in local mode on {given.cores} cores, {PARTITIONS} partitions.")


if __name__ == "__main__":
    main()
