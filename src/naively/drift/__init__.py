"""How new rows differ from those that a model learned. `monitor` streams them through the rest."""
