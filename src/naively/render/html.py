"""Jinja2 templates, for notebooks and the report. Every value is escaped, so users' text is never markup."""

from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup, escape

from naively.errors import printable


def environment(package: str) -> jinja2.Environment:
    """For the `templates` folder of a package."""
    return jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )


def notebook_html(template: str, **context: Any) -> str:
    """The output of a notebook's cell, from one of this folder's templates."""
    return _notebook().get_template(template).render(context)


@cache
def _notebook() -> jinja2.Environment:
    notebook = environment("naively.render")
    notebook.filters["text"] = _text
    return notebook


def _text(text: str) -> Markup:
    """Notebooks typeset what lies between two dollar signs, unless each is in an element of its own."""
    return escape(printable(text)).replace("$", Markup("<span>$</span>"))
