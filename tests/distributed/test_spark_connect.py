"""Spark Connect, in a process of its own, since it cannot share one with a classic session."""

import os
import shutil
import subprocess
import sys

import pytest

SCRIPT = """
import numpy as np, pandas as pd
from pyspark.sql import SparkSession
from naively import NaiveBayes, distributed

options = {
    "spark.connect.grpc.binding.address": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    "spark.ui.enabled": "false",
    "spark.sql.shuffle.partitions": "2",
}
spark = SparkSession.builder.remote("local[2]").config(map=options).getOrCreate()
frame = spark.range(60_000, numPartitions=3).selectExpr("id % 7 + id % 2 AS `size.cm`", "id % 2 AS kind")
assert "connect" in type(frame).__module__
numbers = np.arange(60_000)
x = pd.DataFrame({"size.cm": numbers % 7 + numbers % 2})
expected = NaiveBayes("plain").fit(x, numbers % 2).predict_proba(x)
answers = distributed.predict(distributed.fit(frame, "Kind", mode="plain"), frame).toArrow()
np.testing.assert_allclose(answers["p_1"].to_numpy(), expected[:, 1])
spark.stop()
"""


def test_fit_and_predict_give_what_one_machine_does(tmp_path):
    for module in "pyspark", "grpc_status", "zstandard":
        pytest.importorskip(module, reason='needs Spark Connect: pip install ".[spark]"')
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        pytest.skip("Spark needs Java 17 or later")
    environment = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    # The virtual machine outlives its client for a moment, and would hold a pipe open.
    with open(tmp_path / "log", "w") as log:
        done = subprocess.run(
            [sys.executable, "-c", SCRIPT], env=environment, cwd=tmp_path, stdout=log, stderr=log, timeout=600
        )
    assert done.returncode == 0, (tmp_path / "log").read_text()[-4000:]
