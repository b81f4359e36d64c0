"""What our export spreads over two decisions: some `otherwise` lines, and a probability."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from rulebridge._support.xmltree import Element
from rulebridge.formats.dmn.reader.expressions import read_expression, read_operand
from rulebridge.formats.dmn.reader.feel import Node, literals, matched, name_of, parse, parts
from rulebridge.formats.dmn.reader.inputs import description, variable_of
from rulebridge.formats.dmn.reader.meanings import Meaning
from rulebridge.formats.dmn.reader.scope import Scope
from rulebridge.formats.dmn.reader.table import Table, hit_policy_of
from rulebridge.formats.reading.absorption import readable
from rulebridge.formats.reading.decisions import DecisionDraft, Outcome
from rulebridge.formats.reading.formulas import formula_of, inline, value_of, without_guards
from rulebridge.formats.reading.hit_policies import TableRow
from rulebridge.formats.reading.source import Misfit
from rulebridge.model import NO_NUMBER, Probability
from rulebridge.model.formulas import Reference
from rulebridge.model.tidy import ALWAYS, tidy

_OTHERWISE = {
    "if HITS = null then DEFAULT else sum(concatenate([START], HITS))": "COLLECT SUM",
    "if HITS = null then DEFAULT else sum(HITS)": "COLLECT SUM",
    "if HITS = null then [DEFAULT] else HITS": "RULE ORDER",
}
_PROBABILITY = re.compile(r"P\((\S+) = (.+)\)", re.DOTALL)


@dataclass(frozen=True)
class Otherwise:
    """A table that lists the rules that fire, and an expression that answers if none does."""

    hits: Element
    expression: Element
    hit_policy: str
    #: The value of each output.
    default: Sequence[Node]
    start: Node | None

    @property
    def helpers(self) -> list[Element]:
        return [self.hits]

    def read(self, step: DecisionDraft, table: Table, scope: Scope) -> Meaning:
        holder, table.policy = self.expression, self.hit_policy
        start = read_operand(scope, holder, self.start) if self.start else 0
        if self.hit_policy == "COLLECT SUM":
            step.start = value_of(start)
        results = [read_operand(scope, holder, node) for node in self.default]
        outcome = Outcome(NO_NUMBER, holder.line, description(holder))
        return table.read(step, TableRow(ALWAYS, results, outcome))


def otherwise_in(decision: Element, used: Sequence[Element]) -> Otherwise | None:
    expression = decision.find("literalExpression")
    tables = {variable_of(own): own for own in used if _lists_hits(own)}
    if not (expression and tables):
        return None
    for pattern, hit_policy in _OTHERWISE.items():
        found = _matched(pattern, expression)
        if not found or (hits := tables.get(name_of(found["HITS"]) or "")) is None:
            continue
        names = list(map(variable_of, hits.findall("decisionTable", "output")))
        default = [found["DEFAULT"]]
        if len(names) > 1:
            entries = list(map(parts, parts(default[0]))) if default[0].data == "context" else []
            if [name_of(key) for key, _ in entries] != names:
                return None
            default = [value for _, value in entries]
        return Otherwise(hits, expression, hit_policy, default, found.get("START"))
    return None


def _lists_hits(decision: Element) -> bool:
    table = decision.find("decisionTable")
    is_list = table is not None and hit_policy_of(table) == "RULE ORDER"
    return is_list and not decision.findall("decisionTable", "output", "defaultOutputEntry")


def _matched(pattern: str, expression: Element) -> Mapping[str, Node] | None:
    with suppress(Misfit):
        return matched(pattern, parse(expression.findtext("text")))
    return None


def is_probability(decision: Element) -> bool:
    return bool(_PROBABILITY.fullmatch(decision.get("label")))


def add_probability(decision: Element, scope: Scope) -> None:
    """The label says which class of which decision it is about."""
    steps, holder = scope.steps, scope.steps.file.one(decision, "literalExpression")
    about = _PROBABILITY.fullmatch(decision.get("label"))
    assert about
    found = _matched("if GUARDS then 1 / (1 + exp(-X)) else null", holder)
    answer, labels = read_expression(scope, holder, parse(about[1])), literals(about[2])
    step = steps.made.get(answer.attribute) if isinstance(answer, Reference) else None
    if found and step and len(labels) == 1:
        argument = formula_of(read_operand(scope, holder, found["X"]))
        guards = tidy(readable(steps.truth(read_expression(scope, holder, found["GUARDS"])).true))
        if without_guards(guards, argument, Reference(step.name)) == ALWAYS:
            step.probability = Probability(labels[0], inline(argument))
            return
    message = "this is no longer the logistic function of a formula, for a class of a table"
    raise Misfit(message, "change only what stands in `exp(-(..))`, or delete this decision")
