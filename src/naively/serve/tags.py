"""What the server answers for a model of tags."""

from naively.errors import SettingError
from naively.explain.tags import TagReasoner
from naively.model.model import Model
from naively.model.tags import Tagger
from naively.serve.protocol import Json, Question, list_of, object_of, openapi
from naively.serve.service import MOST_NOTES, Service, as_table, only_row, read_rows, row_schema


class TagService(Service):
    """
    >>> from naively import MultiLabelNB
    >>> model = MultiLabelNB("plain").fit(["late parcel", "see you"], [["post"], []])
    >>> TagService(model._fitted).answer(Question(rows=["parcel"]))["answers"][0]["tags"]
    ['post']
    """

    def __init__(self, model: Model) -> None:
        self._model, self._tagger, self._reasoner = model, Tagger(model), TagReasoner(model)
        self._page: str | None = None

    def warm_up(self) -> None:
        schema = self._model.schema
        self.answer(
            Question(rows=[{schema.name(j): "a few words" for j in schema.columns_of("text").tolist()}])
        )

    def is_quick(self, question: Question) -> bool:
        return super().is_quick(question) and not question.reasons

    def answer(self, question: Question) -> Json:
        asked = {name for name, value in question if value is not None and value is not False}
        if unfit := sorted(asked - {"rows", "reasons", "top", "threshold"}):
            raise SettingError(
                f'"{unfit[0]}" is for a model of one class a row.\nFor tags, send "threshold".'
            )
        tagger = self._tagger if question.threshold is None else Tagger(self._model, question.threshold)
        notes: dict[str, None] = {}
        if not (given := read_rows(self._model, question.rows, notes.setdefault)):
            return {"answers": []}
        answers = tagger.answer(rows := as_table(given))
        labels, keys, top = tagger.tags.labels, tagger.tags.keys, question.top
        tags = answers.given()
        listed = answers.given(top) if top else [list(range(len(keys)))] * len(rows)
        found: list[Json] = [
            {"tags": [labels[t] for t in own], "probabilities": {keys[t]: chances[t] for t in shown}}
            | ({"top": [labels[t] for t in shown]} if top else {})
            for own, shown, chances in zip(tags, listed, answers.probabilities.tolist(), strict=True)
        ]
        if question.reasons:
            reasons = self._reasoner.top(rows, listed if top else tags, question.reasons)
            for answer, by_tag in zip(found, reasons, strict=True):
                answer["reasons"] = {keys[tag]: said for tag, said in by_tag.items()}
        return {"answers": found} | ({"notes": [*notes][:MOST_NOTES]} if notes else {})

    def explain(self, question: Question) -> Json:
        from naively.report.tag_form import tag_answer

        return tag_answer(self._model, self._tagger, only_row(self._model, question))

    def openapi(self) -> Json:
        tags = self._tagger.tags
        answer = object_of(
            tags=list_of({"enum": tags.labels}),
            probabilities=object_of(**{key: {"type": "number"} for key in tags.keys}),
            top=list_of({"enum": tags.labels}),
            reasons={"type": "object", "additionalProperties": list_of({"type": "string"})},
        )
        return openapi(f"Predicting {self._model.target or 'tags'}", row_schema(self._model), answer)

    def page(self) -> str:
        from naively.report.tags import page

        self._page = self._page or page(self._model, served=True)
        return self._page
