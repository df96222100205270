"""The methods that export an estimator's tables."""

from naively.model.scorer import Scorer


class Exporting:
    def _scoring(self) -> Scorer:
        raise NotImplementedError
