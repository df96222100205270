"""What `NaiveBayes` and `MultiLabelNB` share: their parameters, and the model that they hold."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from naively.arrays import Array
from naively.data.rows import match
from naively.data.tokens import TextOptions
from naively.errors import SettingError, quoted
from naively.kernels.threads import limited
from naively.model.dataset import Examples
from naively.model.model import Model
from naively.model.persistence import PathOrFile, save_model
from naively.model.record import from_record, to_record
from naively.model.trainer import Trainer
from naively.model.unlabelled import Unlabelled, learn_unlabelled
from naively.settings import Settings


class Estimator(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    _model: Model

    def __init__(
        self,
        mode: Literal["tuned", "plain"] = "tuned",
        *,
        families: str | Mapping[Any, str] | None = None,
        alpha: float | None = None,
        priors: Any = None,
        class_weight: Any = None,
        interactions: Any = "auto",
        monotonic_cst: Any = None,
        bins: int | Mapping[Any, Any] | None = None,
        text: TextOptions | Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.mode = mode
        self.families = families
        self.alpha = alpha
        self.priors = priors
        self.class_weight = class_weight
        self.interactions = interactions
        self.monotonic_cst = monotonic_cst
        self.bins = bins
        self.text = text
        self.n_jobs = n_jobs
        self.random_state = random_state

    def save(self, path: PathOrFile) -> None:
        """Write the model to one file of data only, which `naively.load` and the command line open.

        `path` may be an open binary file, here and in `load`.

        >>> from naively import NaiveBayes, load
        >>> model = NaiveBayes("plain").fit({"sky": ["sun", "sun", "rain"]}, ["go", "go", "stay"])
        >>> model.save("outings.nb")
        >>> load("outings.nb").classes_.tolist()
        ['go', 'stay']
        """
        save_model(self._fitted, path)

    @property
    def n_features_in_(self) -> int:
        return len(self._fitted.schema)

    @property
    def feature_names_in_(self) -> Array:
        names = self._fitted.schema.given_names
        if names is None:
            raise AttributeError("The model was fitted on columns without names.")
        return np.array(names, object)

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn. New `priors` and `class_weight` apply at once; the rest at the next `fit`.

        >>> from naively import NaiveBayes
        >>> model = NaiveBayes("plain").fit({"sky": ["sun", "sun", "rain"]}, ["go", "go", "stay"])
        >>> model.set_params(priors="uniform").class_prior_
        array([0.5, 0.5])
        """
        if unknown := params.keys() - self.get_params().keys():
            super().set_params(**{name: params[name] for name in unknown})
        if (live := params.keys() & {"priors", "class_weight", "threshold"}) and self.__sklearn_is_fitted__():
            self._model.set_priors(**{name: params[name] for name in live})
        super().set_params(**params)
        return self

    def __getstate__(self) -> dict[str, Any]:
        """The model as plain values and arrays, which pickle and skops can both store."""
        state = dict(super().__getstate__())
        if "_model" in state:
            state["_model"] = to_record(self._model.copy())
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if isinstance(record := state.get("_model"), dict):
            state = state | {"_model": from_record(record)}
        # A pickle from an earlier release lacks the newer parameters.
        super().__setstate__(vars(Estimator()) | state)

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    @classmethod
    def _of(cls, model: Model, n_jobs: int | None = None) -> Self:
        settings = model.settings
        text = next(
            (spec.text for spec in model.schema.specs if spec.text not in (None, TextOptions())), None
        )
        given = {name: value for name, value in settings.to_record().items() if name != "multi_label"}
        estimator = cls(**given, families=model.schema.chosen_families(), text=text, n_jobs=n_jobs)
        estimator._model = model
        return estimator

    @property
    def _fitted(self) -> Model:
        try:
            return self._model
        except AttributeError:
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet. Call fit, or open one with load."
            ) from None

    def _start(
        self, examples: Examples, settings: Settings, more_to_come: bool = False, unlabelled: Any = None
    ) -> Self:
        with self._threads():
            model = Trainer(examples).fit(settings, more_to_come)
            if unlabelled is not None:
                learn_unlabelled(model, *examples.read(model), Unlabelled.of(match(unlabelled, model.schema)))
        self._model = model
        return self

    def _settings(self) -> Settings:
        seed: Any = self.random_state
        if seed is None or isinstance(seed, np.random.RandomState):
            seed = int(np.random.default_rng().integers(2**31) if seed is None else seed.randint(2**31))
        text = TextOptions.of(self.text)
        settings = Settings(
            self.mode,
            self.alpha,
            self.priors,
            self.interactions,
            seed,
            self.families,
            text,
            self.class_weight,
        )
        return replace(
            settings, monotonic_cst=self.monotonic_cst, bins=self.bins, class_weight=self.class_weight
        )

    def _threads(self) -> Any:
        if self.n_jobs is not None and (not isinstance(self.n_jobs, Integral) or self.n_jobs == 0):
            raise SettingError(
                f"n_jobs is {quoted(self.n_jobs)}. Pass a number of threads, or -1 for every core."
            )
        return limited(self.n_jobs)
