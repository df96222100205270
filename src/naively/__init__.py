"""Naive Bayes for tables and text: exact, accurate, fast and explainable."""

__version__ = "1.0.0"
