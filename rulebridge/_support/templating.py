"""Rendering the jinja2 templates that ship with the package."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import jinja2
from jinja2.bccache import Bucket

from rulebridge._support.caching import cache_path
from rulebridge._support.diagnostics import RulebridgeError
from rulebridge._support.files import replace, resource

#: How templates are read, ours and users' alike.
SETTINGS: Mapping[str, Any] = {
    "extensions": ["jinja2.ext.do"],
    "trim_blocks": True,
    "lstrip_blocks": True,
    "keep_trailing_newline": True,
}


class _Compiled(jinja2.BytecodeCache):
    """Compiling a template takes ten times as long as using it. jinja2 compares the checksums."""

    def __init__(self, kind: str) -> None:
        self._kind = kind

    def get_cache_key(self, name: str, filename: str | None = None) -> str:
        return f"{self._kind}.{name.replace('/', '.')}"

    def get_source_checksum(self, source: str) -> str:
        return super().get_source_checksum(f"{jinja2.__version__} {SETTINGS} {source}")

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(Exception):  # a damaged file can raise anything
            bucket.bytecode_from_string(cache_path(bucket.key).read_bytes())

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(RulebridgeError):
            replace(cache_path(bucket.key), bucket.bytecode_to_string())


_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.FunctionLoader(partial(resource, "templates")),
    undefined=jinja2.StrictUndefined,
    bytecode_cache=_Compiled("plain"),
    **SETTINGS,
)
_ESCAPING = _ENVIRONMENT.overlay(autoescape=True, bytecode_cache=_Compiled("escaping"))


def render(template: str, /, **context: Any) -> str:
    """Templates do layout only: `context` brings the functions that quote."""
    return _ENVIRONMENT.get_template(template).render(context)


def render_html(template: str, /, **context: Any) -> str:
    """For HTML, SVG and XML: every value is escaped, unless it is `markupsafe.Markup`."""
    return _ESCAPING.get_template(template).render(context)
