"""Rendering the jinja2 templates that ship with the package."""

from importlib.resources import files
from typing import Any

import jinja2


def _source(name: str) -> str:
    return files("rulebridge.templates").joinpath(*name.split("/")).read_text("utf-8")


_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.FunctionLoader(_source),
    extensions=["jinja2.ext.do"],
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def render(template: str, /, **context: Any) -> str:
    """Templates do layout only: `context` brings the functions that quote."""
    return _ENVIRONMENT.get_template(template).render(context)
