"""Arrays in, arrays out. Each kernel has a NumPy form here and a compiled twin in `compiled`."""
