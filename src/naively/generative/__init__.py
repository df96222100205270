"""The model as a joint distribution: query it, sample from it, and impute with it."""
