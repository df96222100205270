"""One real cluster and one real session for all the tests, reachable from this machine only."""

import os
import shutil
import sys

import pytest


class Dask:
    def __init__(self, client):
        self.client = client

    def frame(self, *partitions):
        import dask.dataframe

        return dask.dataframe.from_map(partitions.__getitem__, range(len(partitions)), meta=partitions[0][:0])

    def collect(self, frame):
        return frame.compute()


class Spark:
    def __init__(self, session):
        self.session = session

    def frame(self, *partitions):
        import pyarrow
        from pyspark.sql.pandas.types import from_arrow_schema

        schema = pyarrow.Schema.from_pandas(max(partitions, key=len), preserve_index=False)
        tables = [pyarrow.Table.from_pandas(part, schema, preserve_index=False) for part in partitions]

        def fill(batches):
            for batch in batches:
                yield from tables[batch["id"][0].as_py()].to_batches()

        numbers = self.session.range(len(tables), numPartitions=len(tables))
        return numbers.mapInArrow(fill, from_arrow_schema(schema)).localCheckpoint()

    def collect(self, frame):
        return frame.toArrow().to_pandas()


@pytest.fixture(scope="package")
def dask_engine(tmp_path_factory):
    reason = 'needs Dask: pip install ".[dask]"'
    pytest.importorskip("dask.dataframe", reason=reason)
    distributed = pytest.importorskip("distributed", reason=reason)
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=str(tmp_path_factory.mktemp("dask")),
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield Dask(client)


@pytest.fixture(scope="package")
def spark_engine(tmp_path_factory):
    sql = pytest.importorskip("pyspark.sql", reason='needs Spark: pip install ".[spark]"')
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        pytest.skip("Spark needs Java 17 or later")
    folder = tmp_path_factory.mktemp("spark")
    options = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        # The jobs are too short to repay an optimising compiler.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(folder),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        with sql.SparkSession.builder.master("local[2]").config(map=options).getOrCreate() as session:
            yield Spark(session)


@pytest.fixture(params=["dask", "spark"])
def engine(request):
    return request.getfixturevalue(f"{request.param}_engine")
