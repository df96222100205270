"""Fit and predict on Dask and Spark."""
