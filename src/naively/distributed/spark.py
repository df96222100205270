"""Spark DataFrames, of a classic session or of Spark Connect. Partitions reach Python as Arrow batches."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from naively.caching import cached_property
from naively.data.keys import listed
from naively.distributed.engine import FAN_IN, Choose, Frame
from naively.distributed.work import Counting, Drawing, Predicting
from naively.errors import DataError, import_extra

arrow = import_extra("pyarrow", "spark")
pyspark = import_extra("pyspark", "spark")
functions = import_extra("pyspark.sql.functions", "spark")
types = import_extra("pyspark.sql.types", "spark")

BYTES_AT_ONCE = 32 << 20
ROW_BITS = 33
"""`monotonically_increasing_id` puts the partition's number above this many bits for the row's."""
_ROW = "naively row"
_COUNTS = "counts binary"


class SparkFrame(Frame):
    """Columns are addressed by position, since Spark reads a dot as a field and ignores case in a name."""

    @cached_property
    def _by_position(self) -> Any:
        return self.native.toDF(*self._aliases.values())

    @cached_property
    def _aliases(self) -> dict[str, str]:
        return {name: f"c{place}" for place, name in enumerate(self.columns)}

    @cached_property
    def _is_classic(self) -> bool:
        """Spark Connect has no `SparkContext`, and so no broadcast variables and no RDDs."""
        return not type(self.native).__module__.startswith("pyspark.sql.connect")

    @cached_property
    def _fold(self) -> Callable[[str], str]:
        sensitive = self.native.sparkSession.conf.get("spark.sql.caseSensitive").lower() == "true"
        return str if sensitive else str.lower

    def resolve(self, name: Any) -> Any:
        if name in self.columns or not isinstance(name, str):
            return name
        found = [column for column in self.columns if self._fold(column) == self._fold(name)]
        return found[0] if len(found) == 1 else name

    def select(self, columns: list[Any], weight: Any = None) -> Frame:
        chosen = self._by_position
        if weight is not None:
            chosen = chosen.where(~chosen[self._aliases[weight]].try_cast("double").eqNullSafe(0.0))
        return SparkFrame(chosen.select(*(self._aliases[name] for name in columns)).toDF(*columns))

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

    def draw(self, drawing: Drawing) -> Any:
        return self._map(partial(_draw, drawing), self.native.schema).toArrow()

    def count(self, counting: Counting) -> list[bytes]:
        shared = self._share(counting)
        try:
            # Spark Connect does not tell the number of partitions, so it gets one level of adding.
            count = self.native.rdd.getNumPartitions() if self._is_classic else FAN_IN**2
            parts = self._map(partial(_count, shared), _COUNTS)
            while count > FAN_IN:
                count = -(-count // FAN_IN)
                parts = parts.repartition(count).mapInArrow(partial(_add, shared), _COUNTS)
            return [bytes(row[0]) for row in parts.collect()]
        finally:
            if self._is_classic:
                shared.destroy()

    def predict(self, predicting: Predicting, keep: list[Any]) -> Any:
        kinds = {"b": types.BooleanType(), "i": types.LongType(), "f": types.DoubleType()}
        fields = [self.native.schema[name] for name in keep] + [
            types.StructField(name, kinds.get(values.dtype.kind, types.StringType()))
            for name, values in predicting.blank().items()
        ]
        uses = Counter(self._fold(field.name) for field in fields)
        if clashing := [field.name for field in fields if uses[self._fold(field.name)] > 1]:
            raise DataError(
                f"The answers would have the columns {listed(clashing)}, which Spark cannot tell apart.\n"
                "Rename the kept column or the label, or set spark.sql.caseSensitive to true."
            )
        return self._map(partial(_predict, self._share(predicting), keep), types.StructType(fields))

    def _share(self, value: Any) -> Any:
        """A holder whose `value` the tasks can read: a broadcast variable, or a copy in each task."""
        if self._is_classic:
            return self.native.sparkSession.sparkContext.broadcast(value)
        return SimpleNamespace(value=value)

    def _map(self, work: Callable[[Iterable[Any]], Iterator[Any]], schema: Any) -> Any:
        names = self.columns
        return self._by_position.mapInArrow(
            lambda batches: work(b.rename_columns(names) for b in batches), schema
        )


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


def _draw(drawing: Drawing, batches: Iterable[Any]) -> Iterator[Any]:
    for table in drawing.draw(pyspark.TaskContext.get().partitionId(), _tables(batches)):
        yield from table.to_batches()


def _count(shared: Any, batches: Iterable[Any]) -> Iterator[Any]:
    counts = shared.value.count(pyspark.TaskContext.get().partitionId(), _tables(batches))
    yield arrow.record_batch({"counts": [counts]})


def _add(shared: Any, batches: Iterable[Any]) -> Iterator[Any]:
    parts = (cell.as_py() for batch in batches for cell in batch.column(0))
    yield arrow.record_batch({"counts": [shared.value.add(parts)]})


def _predict(shared: Any, keep: list[str], batches: Iterable[Any]) -> Iterator[Any]:
    for batch in filter(len, batches):
        answers = shared.value.answers(arrow.Table.from_batches([batch]))
        # Arrow would take a column of nothing but None for one of no type.
        texts = {name: arrow.array(a, arrow.string()) for name, a in answers.items() if a.dtype == object}
        yield arrow.record_batch({name: batch.column(name) for name in keep} | answers | texts)
