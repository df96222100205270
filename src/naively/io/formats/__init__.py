"""One file a format. A file put here is found, and tried on every input."""
