"""What a model remembers of the file that it was trained on."""

from naively.errors import ModelError
from naively.io.options import Layout
from naively.model.model import Model


def layout_of(model: Model) -> Layout | None:
    stored = model.metadata.layout
    try:
        return None if stored is None else Layout(**stored)
    except TypeError:
        raise ModelError(
            "The model file is damaged (its note of the data's layout). Train it again."
        ) from None


def refuse_mail_filter(model: Model) -> None:
    if model.metadata.mail:
        raise ModelError(
            "This model is a mail filter, which reads messages and not tables.\n"
            "Use `naively mail check MODEL MESSAGE`."
        )
