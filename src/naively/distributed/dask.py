"""Dask DataFrames. They run on the current client, or on Dask's local scheduler if there is none."""

from typing import Any

from naively.arrays import Ints
from naively.caching import cached_property
from naively.distributed.engine import FAN_IN, Choose, Frame
from naively.distributed.work import Counting, Drawing, Predicting
from naively.errors import import_extra

dask = import_extra("dask", "dask")
pandas = import_extra("pandas", "dask")


class DaskFrame(Frame):
    @cached_property
    def _partitions(self) -> list[Any]:
        """One list for every pass, since Dask may lay out a frame differently for different questions."""
        return list(self.native.to_delayed())

    def select(self, columns: list[Any], weight: Any = None) -> Frame:
        chosen = self.native[columns]
        return DaskFrame(chosen if weight is None else chosen[(chosen[weight] != 0).fillna(True)])

    def sample(self, choose: Choose) -> Any:
        wanted = choose(list(dask.compute(*map(dask.delayed(len), self._partitions))))
        parts = self._partitions
        if wanted is not None:
            parts = [
                dask.delayed(_take)(part, rows) for part, rows in zip(parts, wanted, strict=True) if len(rows)
            ]
        return _gathered(parts)

    def draw(self, drawing: Drawing) -> Any:
        shared = dask.delayed(drawing, traverse=False)
        return _gathered([dask.delayed(_draw)(shared, *numbered) for numbered in enumerate(self._partitions)])

    def count(self, counting: Counting) -> list[bytes]:
        shared = dask.delayed(counting, traverse=False)
        parts = [dask.delayed(_count)(shared, number, part) for number, part in enumerate(self._partitions)]
        while len(parts) > FAN_IN:
            groups = [parts[start : start + FAN_IN] for start in range(0, len(parts), FAN_IN)]
            parts = [dask.delayed(Counting.add)(shared, group) for group in groups]
        return list(dask.compute(*parts))

    def predict(self, predicting: Predicting, keep: list[Any]) -> Any:
        blank = _predict(self.native._meta, predicting, keep)
        return self.native.map_partitions(
            _predict, dask.delayed(predicting, traverse=False), keep, meta=blank
        )


def _gathered(parts: list[Any]) -> Any:
    tables = dask.compute(*parts)
    tables = [table for table in tables if len(table)] or tables
    # Partitions that list different categories are joined as plain values.
    declared = [name for name, dtype in tables[0].dtypes.items() if dtype == "category"]
    return pandas.concat(tables, ignore_index=True).astype(dict.fromkeys(declared, "category"))


def _draw(drawing: Drawing, number: int, partition: Any) -> Any:
    return next(drawing.draw(number, [partition]), partition.iloc[:0])


def _take(partition: Any, rows: Ints) -> Any:
    return partition.iloc[rows]


def _count(counting: Counting, number: int, partition: Any) -> bytes:
    return counting.count(number, [partition])


def _predict(partition: Any, predicting: Predicting, keep: list[Any]) -> Any:
    columns = {
        name: pandas.array(values, "string") if values.dtype == object else values
        for name, values in predicting.answers(partition).items()
    }
    return pandas.DataFrame({name: partition[name].array for name in keep} | columns, partition.index)
