"""What a request may hold, and the OpenAPI document that says so."""

from typing import Annotated, Any, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from naively.errors import DataError, printable, quoted
from naively.version import __version__

MOST_BYTES = 8 << 20
MOST_ROWS = 10_000
MOST_CELLS = 2_000_000
"""Rows times the model's columns, or times its classes."""

Json: TypeAlias = dict[str, Any]
Probability: TypeAlias = Annotated[float, Field(ge=0, le=1)]


class TooLargeError(DataError):
    """A request is past one of the limits above."""


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    rows: list[Any] = Field(description="Objects by column name; for a model of one text, also texts.")
    reasons: int = Field(default=0, ge=0, le=100, description="How many reasons to give for each answer.")
    top: int | None = Field(default=None, ge=1, description="List only so many classes, the likeliest first.")
    costs: dict[str, float | dict[str, float]] | list[list[float]] | None = Field(
        default=None,
        description='{"yes": 5} if missing a true "yes" costs 5; {"yes": {"no": 5}} for one mistake.',
    )
    min_confidence: Probability | None = Field(
        default=None, description="Predict null below this probability."
    )
    novelty: bool = Field(
        default=False, description="Add each row's novelty, and the strange values of a novel row."
    )
    max_novelty: Probability | None = Field(default=None, description="Also predict null above this novelty.")
    threshold: Probability | dict[str, Probability] | None = Field(
        default=None, description="For a model of tags: give one above this probability, or its own."
    )


def read_question(body: bytes | bytearray) -> Question:
    """Pydantic's parser gives up at a depth of 200, so no nesting exhausts the stack.

    >>> read_question(b'{"rows": ["hello"], "top": 2}').top
    2
    """
    try:
        question = Question.model_validate_json(body)
    except ValidationError as error:
        fault = error.errors(include_url=False, include_input=False)[0]
        where = f"{quoted(fault['loc'][0])} in the body" if fault["loc"] else "The body"
        raise DataError(
            f"{where}: {printable(fault['msg'])}.\n"
            f'Send JSON such as {{"rows": [{{"column": "value"}}]}}, with any of: {", ".join(Question.model_fields)}.'
        ) from None
    check_rows(len(question.rows), MOST_ROWS)
    return question


def check_rows(count: int, most: int) -> None:
    if count > most:
        raise TooLargeError(f"The request has {count:,} rows. Send at most {most:,} at a time.")


def openapi(title: str, row: Json, answer: Json) -> Json:
    """The document for a model whose rows and answers have these JSON schemas."""
    question = Question.model_json_schema()
    question["properties"]["rows"] |= {"items": _named("Row"), "maxItems": MOST_ROWS}
    schemas = {
        "Question": question,
        "Row": row,
        "Answer": answer,
        "Answers": object_of(answers=list_of(_named("Answer")), notes=list_of({"type": "string"})),
        "Refusal": object_of(detail={"type": "string"}, row={"type": "integer"}),
        "Health": object_of(status={"const": "ok"}, saved={"type": "string"}, problem={"type": "string"}),
    }
    predict = {
        "summary": "Answer rows",
        "requestBody": {"required": True, **_body("Question")},
        "responses": {
            "200": _body("Answers", "One answer a row, in order."),
            "413": _body("Refusal", f"More than {MOST_BYTES:,} bytes, or too many rows."),
            "422": _body("Refusal", "The body, a setting or a cell cannot be used."),
        },
    }
    health = {"200": _body("Health", "When the model in use was saved, and why a newer file is not in use.")}
    report = {"200": {"description": "One page.", "content": {"text/html": {}}}}
    return {
        "openapi": "3.1.0",
        "info": {"title": title, "version": __version__},
        "paths": {
            "/predict": {"post": predict},
            "/health": {"get": {"summary": "Whether it answers", "responses": health}},
            "/": {"get": {"summary": "The model's report", "responses": report}},
        },
        "components": {"schemas": schemas},
    }


def object_of(**properties: Json) -> Json:
    return {"type": "object", "properties": properties}


def list_of(items: Json) -> Json:
    return {"type": "array", "items": items}


def _named(schema: str) -> Json:
    return {"$ref": f"#/components/schemas/{schema}"}


def _body(schema: str, description: str = "") -> Json:
    return {"description": description, "content": {"application/json": {"schema": _named(schema)}}}
