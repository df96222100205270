"""Files as people save them, read in blocks."""
