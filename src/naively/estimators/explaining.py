"""The methods of `NaiveBayes` that show why it answers as it does."""

from naively.model.model import Model


class Explaining:
    @property
    def _fitted(self) -> Model:
        raise NotImplementedError
