"""Our `vote`: a table that adds up each class's weights, and one that finds the highest total."""

import heapq
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from rulebridge._support.xmltree import Element
from rulebridge.formats.dmn.reader.feel import call_of, literals, name_of, parse
from rulebridge.formats.dmn.reader.table import Table, variable_of
from rulebridge.formats.reading.decisions import DecisionDraft, Outcome
from rulebridge.formats.reading.formulas import value_of
from rulebridge.formats.reading.source import Misfit
from rulebridge.model import VOTE, Condition, Value
from rulebridge.model.formulas import Absent, Reference
from rulebridge.model.tidy import ALWAYS


def totals_of(decision: Element, required: Sequence[Element]) -> dict[Value, Element]:
    """Each class with the decision that adds up its votes, in the order that settles a tie.

    Tables of any other shape have none, and are read as what they are.
    """
    table = decision.find("decisionTable")
    if table is None or table.get("hitPolicy") != "FIRST" or len(table.findall("output")) != 1:
        return {}
    heads, rows = (
        table.findall("input", "inputExpression"),
        list(map(_cells, table.findall("rule"))),
    )
    names: list[str | None] = []
    if len(heads) == 1 and rows and {len(row) for row in rows} == {2} and rows[0][0] == "0":
        with suppress(Misfit):
            names = list(map(name_of, call_of(parse(heads[0].findtext("text")), "max") or ()))
    sums = {variable_of(own): own for own in required if names and _adds_votes(own)}
    totals = (
        {label: sums[name] for name, text in rows[1:] if name in sums for label in literals(text)}
        if names
        else {}
    )
    winners = sorted(row[0] for row in rows[1:] if row)
    is_vote = len(totals) == len(winners) and winners == sorted(set(map(str, names)))
    return totals if is_vote and not table.findall("output", "defaultOutputEntry") else {}


def _cells(rule: Element) -> list[str]:
    entries = [*rule.findall("inputEntry"), *rule.findall("outputEntry")]
    return [entry.findtext("text").strip() for entry in entries]


def _adds_votes(decision: Element) -> bool:
    """Whether it is a sum of whole weights, with a row that always fits and so rules out null."""
    table = decision.find("decisionTable")
    if table is None or (table.get("hitPolicy"), table.get("aggregation")) != ("COLLECT", "SUM"):
        return False
    rows = list(filter(None, map(_cells, table.findall("rule"))))
    are_weights = all(re.fullmatch("[0-9]{1,15}", row[-1]) for row in rows)
    return are_weights and any(set(row[:-1]) <= {"-", ""} for row in rows)


def add_votes(step: DecisionDraft, last: Table, totals: Mapping[Value, Table]) -> Reference:
    step.policy, step.listed = VOTE, list(totals)
    voters = [_voters(table, label) for label, table in totals.items()]
    for _, condition, outcome in heapq.merge(*voters, key=lambda voter: voter[0]):
        step.rule(condition, outcome)
    others = list(last.rules)
    default = last.result(last.cells(others[0])[1][0])
    if not isinstance(default, Absent):
        step.default(replace(last.outcome(others.pop(0)), label=value_of(default)))
    for rule in others:
        last.file.draft.footer += last.comments(rule)
    last.check_results(step, 0, [*totals, default])
    last.steps.record(step.name, [*totals, default])
    return Reference(step.name)


def _voters(table: Table, label: Value) -> Iterator[tuple[int, Condition, Outcome]]:
    """Each rule with its place among those of all classes, as far as its id or name tells."""
    file, place = table.file, 0
    for rule, row in zip(table.rules, table.rows(), strict=True):
        (weight,) = row.results
        assert isinstance(weight, int)
        if weight == 0:
            if row.condition != ALWAYS:
                file.note(rule, "rows with the weight 0 are left out")
            file.draft.footer += row.outcome.comments
            continue
        hints = f"{rule.get('id')} {rule.get('label')}"
        if numbered := re.search(r"(?:^rule| r)([0-9]{1,9})\b", hints):
            place = int(numbered[1])
        yield place, row.condition, replace(row.outcome, label=label, weight=weight)
