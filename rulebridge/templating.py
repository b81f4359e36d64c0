"""Rendering the jinja2 templates that ship with the package."""

from functools import cache
from importlib.resources import files
from typing import Any

import jinja2


@cache
def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.from_string((files("rulebridge.templates") / name).read_text("utf-8"))


def render(template: str, /, **context: Any) -> str:
    """Templates do layout only: `context` brings the functions that quote."""
    return _template(template).render(context)
