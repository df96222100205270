"""Raw counts and moments per class. They add, subtract and merge; nothing is smoothed here."""
