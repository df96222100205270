"""Tuned mode for a text column: weighted views of its counts, and corrections on top of them."""
