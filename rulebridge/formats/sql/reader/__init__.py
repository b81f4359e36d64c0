"""SQL: a CASE as analysts write it, or one of our exports, alone or in a query or view."""

import sys
from dataclasses import replace

from rulebridge._support.diagnostics import LINE_END, Span
from rulebridge.formats.reading.draft import Draft
from rulebridge.formats.reading.source import Refused, Source
from rulebridge.formats.sql.reader.comments import Margins
from rulebridge.formats.sql.reader.constants import constant
from rulebridge.formats.sql.reader.jinja import without_jinja
from rulebridge.formats.sql.reader.nodes import bare
from rulebridge.formats.sql.reader.places import TooLarge, span
from rulebridge.formats.sql.reader.query import Query
from rulebridge.formats.sql.reader.script import (
    DEEPEST,
    Script,
    named_dialect,
    parse,
    possible_dialects,
)
from rulebridge.formats.sql.reader.shapes import decides
from rulebridge.formats.sql.reader.steps import Steps
from rulebridge.model import Model

__all__ = ["read_sql"]

#: Calls that sqlglot's parser makes for each level of nesting, with some to spare.
_FRAMES_PER_LEVEL = 40


def read_sql(source: Source) -> Model:
    source = replace(source, text=without_jinja(source))
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + DEEPEST * _FRAMES_PER_LEVEL)
    try:
        return _read_in_any_dialect(source)
    except Refused as refusal:
        place = span(refusal.origin)
        if place and (end := LINE_END.search(source.text, place.start, place.end)):
            place = Span(place.start, end.start())
        raise source.error(place, refusal.message, refusal.help) from None
    finally:
        sys.setrecursionlimit(limit)


def _read_in_any_dialect(source: Source) -> Model:
    named = named_dialect(source)
    unparsed: list[Refused] = []
    parsed: list[Refused] = []
    for dialect in [named] if named else possible_dialects(source.text):
        script = None
        try:
            script = parse(source.text, dialect, sure=bool(named))
            return _read(source, script)
        except TooLarge:
            raise
        except Refused as refusal:
            (parsed if script else unparsed).append(refusal)
    # The dialect that got furthest is the likeliest.
    raise max(parsed or unparsed, key=_offset)


def _read(source: Source, script: Script) -> Model:
    if not script.tokens:
        raise Refused(None, "there is no SQL here", "check the file and its format")
    draft = Draft(source)
    margins = Margins(draft, script.comments, script.tokens)
    query = Query(script, draft, margins.step_tags)
    script, decision = replace(script, is_base=query.is_base), bare(query.main.node)
    # Only an export of a lone default is a mere constant.
    lone = constant(decision) is not None and (script.title or draft.target)
    if not (lone or query.is_base or (source.target and query.name) or decides(decision)):
        help = "give a CASE expression, or a SELECT or CREATE VIEW that has one"
        raise Refused(decision, "there is no CASE here", help)
    while not (steps := Steps(script, draft, margins, query)).read():
        draft = Draft(source)
        margins = Margins(draft, script.comments, script.tokens)
    return steps.finished()


def _offset(refusal: Refused) -> int:
    place = span(refusal.origin)
    return place.start if place else 0
