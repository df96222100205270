"""Find the families, the kinds of term and the file formats: each is a subclass in a folder of its own."""

import importlib
import pkgutil
from functools import cache


@cache
def import_folder(name: str) -> None:
    """Import every module of a package, so that its classes register themselves."""
    for module in pkgutil.iter_modules(importlib.import_module(name).__path__):
        importlib.import_module(f"{name}.{module.name}")
