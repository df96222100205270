"""Fit and predict on a Dask or Spark DataFrame, without bringing it to one machine."""

from naively.distributed.api import fit, predict

__all__ = ["fit", "predict"]
