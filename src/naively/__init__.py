"""Naive Bayes for tables and text: exact, accurate, fast and explainable.

The names below, `naively.plots` and `naively.distributed` are public; every other module is not.
Each name is imported at its first use, so that the command line never pays for scikit-learn.
"""

import importlib
from typing import TYPE_CHECKING, Any

from naively.version import __version__ as __version__

if TYPE_CHECKING:
    from naively.data.tokens import TextOptions as TextOptions
    from naively.errors import DataError as DataError
    from naively.errors import ModelError as ModelError
    from naively.errors import NaivelyError as NaivelyError
    from naively.errors import NaivelyWarning as NaivelyWarning
    from naively.errors import SettingError as SettingError
    from naively.estimators.bayes import NaiveBayes as NaiveBayes
    from naively.estimators.bayes import load as load
    from naively.estimators.categorical import CategoricalNB as CategoricalNB
    from naively.estimators.discrete import BernoulliNB as BernoulliNB
    from naively.estimators.discrete import ComplementNB as ComplementNB
    from naively.estimators.discrete import MultinomialNB as MultinomialNB
    from naively.estimators.gaussian import GaussianNB as GaussianNB
    from naively.estimators.multi_label import MultiLabelNB as MultiLabelNB
    from naively.io.frames import read as read
    from naively.io.frames import read_batches as read_batches
    from naively.io.frames import read_sparse as read_sparse

_HOMES = {
    "data.tokens": ["TextOptions"],
    "errors": ["DataError", "ModelError", "NaivelyError", "NaivelyWarning", "SettingError"],
    "estimators.bayes": ["NaiveBayes", "load"],
    "estimators.categorical": ["CategoricalNB"],
    "estimators.discrete": ["BernoulliNB", "ComplementNB", "MultinomialNB"],
    "estimators.gaussian": ["GaussianNB"],
    "estimators.multi_label": ["MultiLabelNB"],
    "io.frames": ["read", "read_batches", "read_sparse"],
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
__all__ = sorted(_HOME_OF)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOME_OF:
            raise AttributeError(f"module 'naively' has no attribute {name!r}")
        value = globals()[name] = getattr(importlib.import_module(f"naively.{_HOME_OF[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
