"""One file for each kind of term. A file put here is found and offered to tuning."""
