"""What tuned mode lays on top of the counts: shapes, weights and column pairs."""
