"""Spark DataFrames. Partitions reach Python as Arrow batches."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from naively.distributed.engine import FAN_IN, Choose, Frame
from naively.distributed.work import Counting, Predicting
from naively.errors import import_extra

arrow = import_extra("pyarrow", "spark")
pyspark = import_extra("pyspark", "spark")
functions = import_extra("pyspark.sql.functions", "spark")
types = import_extra("pyspark.sql.types", "spark")

BYTES_AT_ONCE = 32 << 20
ROW_BITS = 33
"""Spark's rising id is the partition's number, above this many bits for the row's."""
_ROW = "naively row"
_COUNTS = "counts binary"


class SparkFrame(Frame):
    def select(self, columns: list[Any], weight: Any = None) -> Frame:
        chosen = self.native.select(*map(_column, columns))
        if weight is not None:
            chosen = chosen.where(~_column(weight).try_cast("double").eqNullSafe(0.0))
        return SparkFrame(chosen)

    def sample(self, choose: Choose) -> Any:
        found = dict(self.native.groupBy(functions.spark_partition_id()).count().collect())
        wanted = choose([found.get(number, 0) for number in range(max(found, default=0) + 1)])
        if wanted is None:
            return self.native.toArrow()
        ids = np.concatenate([(number << ROW_BITS) + rows for number, rows in enumerate(wanted)])
        chosen = functions.broadcast(self.native.sparkSession.createDataFrame(arrow.table({_ROW: ids})))
        numbered = self.native.withColumn(_ROW, functions.monotonically_increasing_id())
        sample = numbered.join(chosen, _ROW, "left_semi").toArrow()
        if len(sample) == len(ids):
            return sample.sort_by(_ROW)
        # After a shuffle, Spark may lay the rows out afresh for each question. Then they have no order to follow.
        return self.native.sample(len(ids) / sum(found.values()), seed=0).limit(len(ids)).toArrow()

    def count(self, counting: Counting) -> list[bytes]:
        shared = self.native.sparkSession.sparkContext.broadcast(counting)
        try:
            parts, count = self._map(partial(_count, shared), _COUNTS), self.native.rdd.getNumPartitions()
            while count > FAN_IN:
                count = -(-count // FAN_IN)
                parts = parts.repartition(count).mapInArrow(partial(_add, shared), _COUNTS)
            return [bytes(row[0]) for row in parts.collect()]
        finally:
            shared.destroy()

    def predict(self, predicting: Predicting, keep: list[Any]) -> Any:
        kinds = {"b": types.BooleanType(), "i": types.LongType(), "f": types.DoubleType()}
        fields = [self.native.schema[name] for name in keep] + [
            types.StructField(name, kinds.get(values.dtype.kind, types.StringType()))
            for name, values in predicting.blank().items()
        ]
        shared = self.native.sparkSession.sparkContext.broadcast(predicting)
        return self._map(partial(_predict, shared, keep), types.StructType(fields))

    def _map(self, work: Callable[[Iterable[Any]], Iterator[Any]], schema: Any) -> Any:
        """`mapInArrow` cannot find a column with a dot in its name, so the columns travel under others."""
        names = self.columns
        renamed = self.native.toDF(*(f"c{place}" for place in range(len(names))))
        return renamed.mapInArrow(lambda batches: work(b.rename_columns(names) for b in batches), schema)


def _column(name: str) -> Any:
    """Quoted, or a dot in the name would mean a field."""
    return functions.col("`" + name.replace("`", "``") + "`")


def _tables(batches: Iterable[Any]) -> Iterator[Any]:
    """Join Spark's small batches, since each count has a fixed cost."""
    held, size = [], 0
    for batch in batches:
        held.append(batch)
        size += batch.nbytes
        if size >= BYTES_AT_ONCE:
            yield arrow.Table.from_batches(held)
            held, size = [], 0
    if held:
        yield arrow.Table.from_batches(held)


def _count(shared: Any, batches: Iterable[Any]) -> Iterator[Any]:
    counts = shared.value.count(pyspark.TaskContext.get().partitionId(), _tables(batches))
    yield arrow.record_batch({"counts": [counts]})


def _add(shared: Any, batches: Iterable[Any]) -> Iterator[Any]:
    parts = (cell.as_py() for batch in batches for cell in batch.column(0))
    yield arrow.record_batch({"counts": [shared.value.add(parts)]})


def _predict(shared: Any, keep: list[str], batches: Iterable[Any]) -> Iterator[Any]:
    for batch in filter(len, batches):
        answers = shared.value.answers(arrow.Table.from_batches([batch]))
        yield arrow.record_batch({name: batch.column(name) for name in keep} | answers)
