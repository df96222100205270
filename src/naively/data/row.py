"""Moved to `rows`."""

from naively.data.rows import Row

__all__ = ["Row"]
