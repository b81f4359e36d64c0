"""SQL: a CASE as analysts write it, or one of our exports, alone or in a query or view."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from rulebridge._support.diagnostics import LINE_END, Span
from rulebridge.formats.reading.branches import add_branches
from rulebridge.formats.reading.draft import Draft
from rulebridge.formats.reading.source import Refused, Source
from rulebridge.formats.sql.reader.comments import Margins
from rulebridge.formats.sql.reader.conditions import Conditions
from rulebridge.formats.sql.reader.decisions import Decisions, lookup_in
from rulebridge.formats.sql.reader.jinja import without_jinja
from rulebridge.formats.sql.reader.nodes import constant, decides, edge, span
from rulebridge.formats.sql.reader.query import PREDICTION, Query
from rulebridge.formats.sql.reader.scores import (
    add_graded,
    contest_in,
    in_listed_order,
    is_graded,
    read_votes,
)
from rulebridge.formats.sql.reader.script import (
    DEEPEST,
    Script,
    named_dialect,
    parse,
    possible_dialects,
)
from rulebridge.formats.sql.vocabulary import TITLE, WHOLE_BASE
from rulebridge.model import CLOSEST, FIRST, VOTE, Model, Policy, Value

__all__ = ["read_sql"]

#: Calls that sqlglot's parser makes for each level of nesting, with some to spare.
_FRAMES_PER_LEVEL = 40


def read_sql(source: Source) -> Model:
    if found := re.search(rf"(?m)^-- {re.escape(WHOLE_BASE)}", source.text):
        message = "this is the export of a whole rule base, which cannot be read back"
        help = "edit the rule text that it came from; `verify --file` compares the two"
        raise source.error(Span(*found.span()), message, help)
    source = replace(source, text=without_jinja(source))
    named = named_dialect(source)
    unparsed: list[Refused] = []
    parsed: list[Refused] = []
    with _room_to_nest():
        try:
            dialects = [named] if named else possible_dialects(source.text)
        except Refused as refusal:
            raise _error(source, refusal) from None
        for dialect in dialects:
            script = None
            try:
                script = parse(source.text, dialect, sure=bool(named))
                return _read(source, script)
            except Refused as refusal:
                (parsed if script else unparsed).append(refusal)
    # The dialect that got furthest is the likeliest.
    raise _error(source, max(parsed or unparsed, key=_offset))


def _read(source: Source, script: Script) -> Model:
    if not script.tokens:
        raise Refused(None, "there is no SQL here", "check the file and its format")
    draft = Draft(source)
    margins = Margins(draft, script.comments, script.tokens)
    query, conditions = Query(script, draft), Conditions(script, draft)
    title = TITLE.search(source.text, 0, script.tokens[0].start)
    # Only an export of a lone default is a mere constant.
    lone = constant(query.decision) is not None and (title or draft.target)
    if not (lone or decides(query.decision) or (source.target and query.name)):
        help = "give a CASE expression, or a SELECT or CREATE VIEW that has one"
        raise Refused(query.decision, "there is no CASE here", help)
    lookup = lookup_in(query.decision, script.dialect)
    decision = lookup.rule if lookup else query.decision
    decisions = Decisions(conditions, margins, lookup)
    policy: Policy = FIRST
    classes: list[Value] = []
    if (contest := contest_in(decision)) is None:
        branches = decisions.branches(decision)
        margins.share_out(query.decision)
        add_branches(draft, branches)
    elif any(is_graded(score) for score, _ in contest.listed):
        policy = CLOSEST
        add_graded(draft, contest, conditions, decisions)
        margins.share_out(query.decision)
    else:
        if lookup:
            raise Refused(decision, "votes are for classes, not rules", "name the classes here")
        voters, default = read_votes(contest, conditions, decisions)
        policy, classes = VOTE, list(voters)
        margins.share_out(query.decision)
        for condition, outcome in in_listed_order(list(voters.values())):
            draft.rule(condition, outcome)
        if default:
            draft.default(default)
    target: str | None = query.name
    if not target or PREDICTION.fullmatch(target):
        if draft.target:
            target = draft.target.name
        elif title:
            target = title[1]
    model = draft.finish(policy, target, classes)
    if query.row_changes:
        message = "the query also chooses, joins or groups rows, and the rules answer for every row"
        source.caveat(edge(query.row_changes[0]), message)
    if conditions.against_null:
        message = "a comparison with NULL is never true or false; IS NULL asks for it"
        source.note(edge(conditions.against_null[0]), message)
    conditions.discrepancies.report(source, model)
    return model


def _offset(refusal: Refused) -> int:
    place = span(refusal.origin)
    return place.start if place else 0


def _error(source: Source, refusal: Refused) -> Exception:
    place = span(refusal.origin)
    if place and (end := LINE_END.search(source.text, place.start, place.end)):
        place = Span(place.start, end.start())
    return source.error(place, refusal.message, refusal.help)


@contextmanager
def _room_to_nest() -> Iterator[None]:
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + DEEPEST * _FRAMES_PER_LEVEL)
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
