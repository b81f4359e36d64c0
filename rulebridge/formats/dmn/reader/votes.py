"""Our `vote`: a table that adds up each class's weights, and one that finds the highest total.

With outputs, a third kind of table repeats the rules of the winning class, the heaviest first.
Tables of any other shape are no vote, and are read as what they are.
"""

import heapq
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from rulebridge._support.xmltree import Element
from rulebridge.formats.dmn.reader.feel import literals
from rulebridge.formats.dmn.reader.inputs import variable_of
from rulebridge.formats.dmn.reader.meanings import Meaning
from rulebridge.formats.dmn.reader.table import Table, hit_policy_of
from rulebridge.formats.reading.decisions import DecisionDraft, Outcome
from rulebridge.formats.reading.formulas import Operand, value_of
from rulebridge.model import VOTE, Condition, Value
from rulebridge.model.formulas import Reference
from rulebridge.model.tidy import ALWAYS

#: For each decision, those that it uses.
Uses = Mapping[Element, Sequence[Element]]


@dataclass(frozen=True)
class _Row:
    """A row as it is spelt."""

    element: Element
    #: Each column's expression with its cell, unless that is no test.
    tests: list[tuple[str, str]]
    #: The first output.
    result: str


@dataclass(frozen=True)
class Vote:
    #: The decision that finds the highest total, and the one that gives the answer.
    winner: Element
    last: Element
    #: Each class with the decision that adds up its votes, in the order that settles a tie.
    totals: Mapping[Value, Element]
    #: The row that gives `otherwise`.
    default: Element | None
    #: For each row that votes, the one that has its outputs.
    outputs: Mapping[Element, Element] = field(default_factory=dict)

    @property
    def helpers(self) -> list[Element]:
        return [own for own in (*self.totals.values(), self.winner) if own is not self.last]

    def read(self, step: DecisionDraft, table_of: Callable[[Element], Table]) -> Meaning:
        last = table_of(self.last)
        voters = [self._voters(table_of(total), label) for label, total in self.totals.items()]
        rules = list(heapq.merge(*voters, key=lambda voter: voter[0]))
        names = last.names(step)
        given: list[list[Operand]] = []

        def completed(outcome: Outcome, row: Element | None) -> Outcome:
            if row is None:
                return outcome
            given.append(list(map(last.result, last.cells(row)[1])))
            label, *others = map(value_of, given[-1])
            return replace(outcome, label=label, outputs=tuple(zip(names[1:], others, strict=True)))

        step.policy, step.listed, step.outputs = VOTE, list(self.totals), dict.fromkeys(names[1:])
        for _, rule, condition, outcome in rules:
            step.rule(condition, completed(outcome, self.outputs.get(rule)))
        if self.default:
            step.default(completed(last.outcome(self.default), self.default))
        for rule in self.winner.findall("decisionTable", "rule"):
            last.file.draft.footer += last.comments(rule) if rule is not self.default else []
        for position, name in enumerate(names):
            results = [*(() if position else self.totals), *(own[position] for own in given)]
            last.check_results(step, position, results)
            last.steps.record(name, results)
        return last.whole(list(map(Reference, names)))

    @staticmethod
    def _voters(table: Table, label: Value) -> Iterator[tuple[int, Element, Condition, Outcome]]:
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
            if numbered := re.search(r"(?:\brule| r)([0-9]{1,9})(?= |$)", hints):
                place = int(numbered[1])
            yield place, rule, row.condition, replace(row.outcome, label=label, weight=weight)


def vote_in(decision: Element, uses: Uses) -> Vote | None:
    """The vote that this decision ends, if it has the shape that the export gives one."""
    if not uses[decision] or not (rows := _rows(decision, "FIRST")):
        return None
    if len(decision.findall("decisionTable", "output")) == 1:
        return _counted(decision, rows, uses[decision])
    first_column = _heads(decision)[:1]
    for winner in uses[decision]:
        has_one_output = len(winner.findall("decisionTable", "output")) == 1
        is_winner = has_one_output and [variable_of(winner)] == first_column
        vote = is_winner and _counted(winner, _rows(winner, "FIRST"), uses[winner])
        if vote and vote.default is None:
            return _with_outputs(vote, decision, rows)
    return None


def _counted(winner: Element, rows: Sequence[_Row], used: Sequence[Element]) -> Vote | None:
    """The table has the column `max([..])`, a row for no votes, and then a row for each total."""
    heads = _heads(winner)
    highest = re.fullmatch(r"max\(\s*\[(.*)\]\s*\)", heads[0]) if len(heads) == 1 else None
    if not (highest and rows and all(row.tests for row in rows) and rows[0].tests[0][1] == "0"):
        return None
    sums = {variable_of(own): own for own in used if _adds_votes(own)}
    names = [row.tests[0][1] for row in rows[1:]]
    classes = [literals(row.result) for row in rows[1:]]
    if sorted(names) != sorted({name.strip() for name in highest[1].split(",")} & set(sums)):
        return None
    totals = {own[0]: sums[name] for own, name in zip(classes, names, strict=True) if len(own) == 1}
    has_default = rows[0].result != "null"
    if len(totals) != highest[1].count(",") + 1 or (has_default and not literals(rows[0].result)):
        return None
    return Vote(winner, winner, totals, rows[0].element if has_default else None)


def _with_outputs(vote: Vote, decision: Element, rows: Sequence[_Row]) -> Vote | None:
    """The table repeats each voting row, with a test of the winner before it."""
    default = None if rows[-1].tests or not literals(rows[-1].result) else rows[-1].element
    repeated: dict[Value, list[_Row]] = {label: [] for label in vote.totals}
    for row in rows[:-1] if default else rows:
        labels = literals(row.result)
        asks_winner = row.tests[:1] == [(variable_of(vote.winner), row.result)]
        if not (asks_winner and len(labels) == 1 and labels[0] in repeated):
            return None
        repeated[labels[0]].append(row)
    outputs: dict[Element, Element] = {}
    for label, total in vote.totals.items():
        voters = [row for row in _rows(total, "COLLECT SUM") if int(row.result)]
        voters.sort(key=lambda row: -int(row.result))
        if [sorted(own.tests) for own in voters] != [sorted(r.tests[1:]) for r in repeated[label]]:
            return None
        outputs |= {a.element: b.element for a, b in zip(voters, repeated[label], strict=True)}
    return Vote(vote.winner, decision, vote.totals, default, outputs)


def _adds_votes(decision: Element) -> bool:
    """Whether it is a sum of whole weights, with a row that always fits and rules out null."""
    rows = _rows(decision, "COLLECT SUM")
    are_weights = all(re.fullmatch("[0-9]{1,15}", row.result) for row in rows)
    return are_weights and any(not row.tests for row in rows)


def _heads(decision: Element) -> list[str]:
    found = decision.findall("decisionTable", "input", "inputExpression")
    return [head.findtext("text").strip() for head in found]


def _rows(decision: Element, hit_policy: str) -> list[_Row]:
    """Those of a table with this hit policy and no default."""
    table = decision.find("decisionTable")
    if table is None or hit_policy_of(table) != hit_policy:
        return []
    if any(own.text.strip() for own in table.findall("output", "defaultOutputEntry", "text")):
        return []
    heads, rows = _heads(decision), []
    for rule in table.findall("rule"):
        cells = [entry.findtext("text").strip() for entry in rule.findall("inputEntry")]
        if len(cells) != len(heads):
            return []
        tests = [pair for pair in zip(heads, cells, strict=True) if pair[1] not in ("-", "")]
        rows.append(_Row(rule, tests, rule.findtext("outputEntry", "text").strip()))
    return rows
