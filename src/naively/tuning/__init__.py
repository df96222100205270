"""The terms of a model, and how tuning chooses and weighs them. Start at `tune.py`."""
