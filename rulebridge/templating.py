"""Rendering the jinja2 templates that ship with the package."""

from functools import partial
from typing import Any

import jinja2

from rulebridge.files import resource

_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.FunctionLoader(partial(resource, "templates")),
    extensions=["jinja2.ext.do"],
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def render(template: str, /, **context: Any) -> str:
    """Templates do layout only: `context` brings the functions that quote."""
    return _ENVIRONMENT.get_template(template).render(context)
