"""Moved to `rows`."""

from naively.data.rows import match, sources_of

__all__ = ["match", "sources_of"]
