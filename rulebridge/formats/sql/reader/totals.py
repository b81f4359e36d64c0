"""`policy sum`, which is a sum of CASEs, and an export's `probability`."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlglot import exp

from rulebridge.formats.reading import formulas
from rulebridge.formats.reading.decisions import DecisionDraft
from rulebridge.formats.sql.reader.conditions import Conditions
from rulebridge.formats.sql.reader.constants import numeric
from rulebridge.formats.sql.reader.decisions import Decisions, Lookup
from rulebridge.formats.sql.reader.guards import matched
from rulebridge.formats.sql.reader.lists import is_none_of, named_test
from rulebridge.formats.sql.reader.nodes import Meaning, Node, bare
from rulebridge.formats.sql.reader.places import edge
from rulebridge.formats.sql.reader.shapes import only_choice
from rulebridge.formats.sql.vocabulary import DIALECTS, LARGEST_EXPONENT
from rulebridge.language.spelling import spell
from rulebridge.model import SUM, Probability

_LOGISTIC = (
    f"CASE WHEN {{0}} IS NULL THEN NULL WHEN {{1}} > {LARGEST_EXPONENT} THEN {{2}} "
    f"WHEN {{1}} < -{LARGEST_EXPONENT} THEN {{3}} ELSE {{2}} / ({{2}} + exp(-{{1}})) END"
)


class Term(NamedTuple):
    """`CASE WHEN when THEN points ELSE 0 END`."""

    node: Node
    when: Node
    points: Node
    is_subtracted: bool


class Sum(NamedTuple):
    node: Node
    start: Node | None
    terms: Sequence[Term]
    #: What stands in place of it all where no term counts.
    otherwise: Node | None = None


def sum_in(node: Node, conditions: Conditions) -> Sum | None:
    script = conditions.script
    node = bare(node)
    without_nan = matched(node, DIALECTS[script.dialect].forms.without_nan, script.dialect)
    rest = whole = bare(without_nan[0]) if without_nan else node
    if found := only_choice(whole):
        total = sum_in(found[2], conditions) if script.is_base and found[2] else None
        if total and is_none_of(found[0], (term.when for term in total.terms)):
            return total._replace(otherwise=found[1])
        return None
    terms: list[Term] = []
    while type(rest) in (exp.Add, exp.Sub) and (term := _term(rest.expression, type(rest))):
        terms.append(term)
        rest = bare(rest.this)
    if not terms:
        return None
    if not script.is_base and (first := _term(rest, exp.Add)):
        return Sum(whole, None, [first, *reversed(terms)])
    return Sum(whole, rest, terms[::-1])


def _term(node: Node, sign: type) -> Term | None:
    found = only_choice(node)
    is_term = found and numeric(found[2]) == 0
    return Term(bare(node), found[0], found[1], sign is exp.Sub) if found and is_term else None


def add_sum(step: DecisionDraft, total: Sum, conditions: Conditions, decisions: Decisions) -> None:
    amounts = conditions.amounts
    amounts.check_doubles(total.node)
    step.policy = SUM
    step.start = total.start and formulas.value_of(amounts.of(total.start))
    for term in total.terms:
        condition, points = conditions.when(term.when), amounts.of(term.points)
        points = formulas.negative(points) if term.is_subtracted else points
        ends = filter(None, [named_test(term.when), term.node])
        step.rule(condition, decisions.giving(points, term.node, *ends))
    if (last := total.otherwise) is not None:
        step.default(decisions.giving(amounts.of(last), last, last))


def add_probability(
    step: DecisionDraft,
    rules: Lookup,
    shares: Sequence[tuple[str, Meaning]],
    conditions: Conditions,
) -> None:
    """`shares` has the column of each class. Those that come from counts are in the tags."""
    classes = step.classes()
    names = [(own if isinstance(own, str) else spell(own)).lower() for own in classes]
    for position, (name, share) in enumerate(shares):
        if not share.node.find(exp.Exp):
            continue
        match matched(share.node, _LOGISTIC, conditions.dialect):
            case [rule, argument, one, zero] if (
                bare(rule) is rules.rule
                and (numeric(one), numeric(zero)) == (1, 0)
                and len(classes) == len(shares) == 2
            ):
                is_named = name.lower() in names and len(set(names)) == 2
                label = classes[names.index(name.lower()) if is_named else position]
                odds = formulas.inline(conditions.amounts.of(argument))
                step.probability = Probability(label, odds)
            case _:
                message = "this is not the logistic of one of two classes, and is left out"
                step.source.note(edge(share.node), message)
