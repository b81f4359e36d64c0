"""What an interactive file hands to `try-rule`, as a condition or a score."""

from collections.abc import Iterator, Sequence

from rulebridge._support.diagnostics import quote
from rulebridge.formats.clips.reader.expressions import OPERATORS
from rulebridge.formats.clips.reader.forms import Form, Item, String, constant
from rulebridge.formats.clips.reader.scope import Note, Scope
from rulebridge.formats.reading.expert import MAX_DEPTH
from rulebridge.formats.reading.expert.constants import (
    Misfit,
    gap_ends,
    placed,
    real,
    threshold,
    whole,
)
from rulebridge.model import (
    And,
    AtLeast,
    Compare,
    Condition,
    Domain,
    Gap,
    Member,
    Missing,
    OneOf,
    Op,
    Or,
    Similarity,
    Term,
)
from rulebridge.model.tidy import ALWAYS

_KNOWN = "build it from holds, all-of, any-of and at-least"


def condition(scope: Scope, form: Item, depth: int = 0) -> Condition:
    if not isinstance(form, Form):
        raise Misfit("a constant stands in place of a condition", _KNOWN)

    def inner(part: Item) -> Condition:
        return condition(scope, part, depth + 1)

    with placed(scope.program.source, form.span):
        if depth >= MAX_DEPTH:
            raise Misfit(f"this is nested more than {MAX_DEPTH} deep", "split the rule")
        match form:
            case ["holds", case, slot, str(test), *operands]:
                return _test(scope, scope.looked_up(case, slot), test, operands)
            case ["all-of" | "any-of" as word, *parts]:
                return (And if word == "all-of" else Or)(tuple(map(inner, parts)))
            case ["at-least", needed, *members]:
                weighed = (Member(inner(c), whole(w, "a weight", 0)) for w, c in _pairs(members))
                return AtLeast(whole(needed, "the number needed", 0), tuple(weighed))
            case ["no-other-rule"]:
                return ALWAYS
        raise Misfit(f"try-rule cannot take this call of {quote(form.head)}", _KNOWN)


def _test(scope: Scope, name: str, test: str, operands: Sequence[Item]) -> Condition:
    match test, operands:
        case "missing" | "present", []:
            return Missing(name, negated=test == "present")
        case "in" | "not-in" | "on" | "not-on", [_, *_]:
            if test.endswith("on"):
                scope.typed(name, Domain.DATE)
            elif scope.slots.domain.get(name) is Domain.DATE:
                scope.note(Note.STRICT)
            return OneOf(name, scope.values(name, operands), test.startswith("not"))
        case _, [bound] if test in OPERATORS and constant(bound) != "":
            scope.typed(name, Domain.DATE if isinstance(bound, String) else Domain.NUMBER)
            op, values = OPERATORS[test], scope.values(name, operands)
            is_set = op in (Op.EQ, Op.NE)
            return OneOf(name, values, op is Op.NE) if is_set else Compare(name, op, *values)
    help = (
        "write <, <=, > or >= and a value; in, not-in, on or not-on and values; missing; or present"
    )
    raise Misfit(f"cannot read this test on {quote(name)}", help)


def score(scope: Scope, item: Item) -> Similarity | float:
    match item:
        case ["no-other-rule"]:
            return 0
        case ["like", p, q, *members]:
            found = [_member(scope, member) for member in members]
            required = And(tuple(each for each in found if not isinstance(each, Term)))
            terms = tuple(each for each in found if isinstance(each, Term))
            return Similarity(required, terms, threshold(p, q))
    raise Misfit("cannot tell this rule's score", "write (like 1 1 (required CONDITION))")


def _member(scope: Scope, item: Item) -> Condition | Term:
    match item:
        case ["required", test]:
            return condition(scope, test)
        case ["trait", weight, test]:
            return Term(((condition(scope, test), 0),), whole(weight, "a weight"))
        case ["graded", weight, *steps] if steps:
            cases = ((condition(scope, test), real(cost, "a cost")) for cost, test in _pairs(steps))
            return Term(tuple(cases), whole(weight, "a weight"))
        case ["near", weight, case, slot, widest, *ends] if ends:
            name = scope.typed(scope.looked_up(case, slot), Domain.NUMBER)
            ranges = (gap_ends(*(None if e == "open" else e for e in two)) for two in _pairs(ends))
            gap = Gap(name, tuple(ranges), real(widest, "a gap"), whole(weight, "a weight"))
            return Term(((Missing(name, negated=True), gap),), gap.weight)
    raise Misfit("cannot read a member of `like`", "write required, trait, graded or near")


def _pairs(items: Sequence[Item]) -> Iterator[tuple[Item, Item]]:
    if len(items) % 2:
        raise Misfit("these arguments must come in pairs", "add the missing weight, cost or end")
    return zip(items[::2], items[1::2], strict=True)
