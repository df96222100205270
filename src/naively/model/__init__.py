"""The model: learn, forget, merge, score and decide."""
