"""Tuning for several labels a row: a two-class problem for each tag, on counts that all tags share."""
