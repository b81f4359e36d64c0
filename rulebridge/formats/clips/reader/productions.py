"""One production as a rule, with its score and its place among the others."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from rulebridge._support.diagnostics import quote
from rulebridge.formats.clips.reader.expressions import OPERATORS, left_side, truth_of
from rulebridge.formats.clips.reader.forms import Form, Item, String, constant, is_variable
from rulebridge.formats.clips.reader.scope import Note, Scope
from rulebridge.formats.clips.vocabulary import MAX_SALIENCE, TEMPLATE, name_of
from rulebridge.formats.reading.expert.constants import like, near, real, threshold, whole
from rulebridge.formats.reading.expert.meaning import Found
from rulebridge.formats.reading.graded import EXPORT_AGAIN, not_a_distance, read_distance
from rulebridge.formats.reading.source import Misfit, Refused
from rulebridge.model import (
    CLOSEST,
    FIRST,
    VOTE,
    And,
    AtLeast,
    Compare,
    Condition,
    Domain,
    Member,
    Missing,
    OneOf,
    Or,
    Policy,
    Similarity,
    Term,
    Value,
)
from rulebridge.model.formulas import (
    Call,
    Choice,
    Formula,
    Function,
    Number,
    Operation,
    Operator,
    Reference,
)
from rulebridge.model.tidy import ALWAYS

#: The salience at which `close-case` gives the answer.
_CLOSING = -2
_KNOWN = "build it from holds, all-of, any-of and at-least"
_ACTIONS = {
    FIRST: '(modify ?case ({} "CLASS"))',
    VOTE: '(vote "CLASS" WEIGHT)',
    CLOSEST: '(consider "CLASS" RANK SCORE)',
}


class Production(NamedTuple):
    #: The lowest comes first: the opposite of the salience or, under `closest`, the rank.
    place: float
    rule: Found
    #: The class as it is written.
    answer: Item


def production(scope: Scope, form: Form, policy: Policy) -> Production:
    scope.program.require(TEMPLATE, form)
    if "=>" not in form[2:]:
        raise Misfit("this rule has no `=>`", "check its brackets")
    arrow = form.index("=>", 2)
    salience, elements = _salience(form[2:arrow])
    if policy is not FIRST and salience <= _CLOSING:
        message = "with this salience the rule may fire after the answer is given"
        raise Misfit(message, "take the salience out: it plays no part in this file")
    condition = left_side(scope, elements, "nil" if policy is FIRST else "PENDING")
    name, place = str(form[1]), float(-salience)
    description = scope.program.descriptions.get(f"defrule {name}")
    rule = Found(
        name_of(name), form.span, "", condition, comments=(description,) if description else ()
    )
    action = _action(scope, form[arrow + 1 :])
    match policy, action:
        case "first", ["modify", case, [scope.slots.target, answer]]:
            scope.require_case(case)
        case "vote", ["vote", answer, weight]:
            rule = replace(rule, weight=whole(weight, "a weight", 0))
        case "closest", ["consider", answer, rank, score]:
            scope.require("relative-similarity" if isinstance(score, Form) else "consider")
            place, rule = real(rank, "a rank"), replace(rule, score=_score(scope, score))
        case "closest", ["try-rule", title, answer, rank, score]:
            constant(title)
            place, rule = real(rank, "a rank"), replace(rule, score=_tried_score(scope, score))
        case _, ["try-rule", title, answer, third, test]:
            constant(title)
            rule = replace(rule, condition=And((condition, _tried_condition(scope, test))))
            if policy is FIRST:
                scope.require_case(third)
            else:
                rule = replace(rule, weight=whole(third, "a weight", 0))
        case _:
            help = f"give it the one action {_ACTIONS[policy].format(scope.slots.target)}"
            raise Misfit("cannot read what this rule does", help)
    if isinstance(action, Form) and action.head != "modify":
        scope.require(action.head)
    if not rule.weight and not rule.is_unconditional:
        raise Misfit("only the default, which tests nothing, can have no weight", "give it one")
    return Production(place, replace(rule, label=_label(answer)), answer)


def _salience(elements: Sequence[Item]) -> tuple[int, Sequence[Item]]:
    match elements:
        case [["declare", ["salience", int(salience)]], *rest] if abs(salience) <= MAX_SALIENCE:
            return salience, rest
        case [["declare", *_], *_]:
            help = f"declare a salience alone, from -{MAX_SALIENCE} to {MAX_SALIENCE}"
            raise Misfit("cannot read what this rule declares", help)
    return 0, elements


def _action(scope: Scope, actions: Sequence[Item]) -> Item | None:
    """The one action besides printing, if there is just one."""

    def is_plain(item: Item) -> bool:
        return not isinstance(item, Form) and (not is_variable(item) or item in scope.variables)

    rest = [
        action
        for action in actions
        if not (isinstance(action, Form) and action[:2] == ["printout", "t"])
        or not all(map(is_plain, action))
    ]
    if len(rest) < len(actions):
        scope.note(Note.PRINTS)
    return rest[0] if len(rest) == 1 else None


def _label(answer: Item) -> Value:
    if answer in ("nil", "PENDING", "ERROR"):
        message = f"the symbol {quote(answer)} has a meaning of its own, and is no class"
        raise Misfit(message, "put it in double quotes, or name another class")
    return constant(answer)


def _score(scope: Scope, item: Item) -> Similarity | float:
    """The score that an ordinary production gives to `consider`."""
    match item:
        case int() | float():
            return item
        case ["relative-similarity", total, p, q, distance]:
            total, least = whole(total, "the total weight"), threshold(p, q)
        case _:
            help = f"write it as the other rules do, or {EXPORT_AGAIN}"
            raise Misfit("cannot tell this rule's score", help)
    try:
        found = read_distance(_formula(scope, distance), least)
    except Refused as error:
        raise Misfit(error.message, error.help) from None
    if found.total != total:
        message = f"the weights of this rule add up to {found.total}, not {total}"
        raise Misfit(message, f"write (relative-similarity {found.total} ...)")
    return found


def _formula(scope: Scope, item: Item) -> Formula:
    def each(parts: Sequence[Item]) -> tuple[Formula, ...]:
        return tuple(_formula(scope, part) for part in parts)

    match item:
        case int() | float():
            return Number(item)
        case str() if is_variable(item):
            return Reference(scope.held(item, Domain.NUMBER))
        case ["+" | "-" | "*" | "/" as operator, *parts] if len(parts) > 1:
            return Operation(Operator(operator), each(parts))
        case ["abs" | "min" | "max" as function, *parts]:
            return Call(Function(function), each(parts))
    # An attribute with many levels has a chain of `if`s that is too long for recursion.
    cases = []
    while True:
        match item:
            case ["if", test, "then", value, "else", item]:
                cases.append((truth_of(scope, test).true, _formula(scope, value)))
            case _ if cases:
                return Choice(tuple(cases), _formula(scope, item))
            case _:
                raise not_a_distance(item)


def _tried_condition(scope: Scope, form: Item) -> Condition:
    """The condition that an interactive file gives to `try-rule`."""
    if not isinstance(form, Form):
        raise Misfit("a constant stands in place of a condition", _KNOWN)
    inner = partial(_tried_condition, scope)
    with scope.nesting.into(form.span):
        match form:
            case ["holds", case, slot, str(test), *operands]:
                return _held_test(scope, scope.looked_up(case, slot), test, operands)
            case ["all-of" | "any-of" as word, *parts]:
                return (And if word == "all-of" else Or)(tuple(map(inner, parts)))
            case ["at-least", needed, *members]:
                weighed = (Member(inner(c), whole(w, "a weight", 0)) for w, c in _pairs(members))
                return AtLeast(whole(needed, "the number needed", 0), tuple(weighed))
            case ["no-other-rule"]:
                return ALWAYS
        raise Misfit(f"try-rule cannot take this call of {quote(form.head)}", _KNOWN)


def _held_test(scope: Scope, name: str, test: str, operands: Sequence[Item]) -> Condition:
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
            return Compare(name, OPERATORS[test], *scope.values(name, operands))
    help = (
        "write <, <=, > or >= and a value; in, not-in, on or not-on and values; missing; or present"
    )
    raise Misfit(f"cannot read this test on {quote(name)}", help)


def _tried_score(scope: Scope, item: Item) -> Similarity | float:
    """The score that an interactive file gives to `try-rule`."""
    match item:
        case ["no-other-rule"]:
            return 0
        case ["like", p, q, *members]:
            return like([_member(scope, member) for member in members], p, q)
    raise Misfit("cannot tell this rule's score", "write (like 1 1 (required CONDITION))")


def _member(scope: Scope, item: Item) -> Condition | Term:
    match item:
        case ["required", test]:
            return _tried_condition(scope, test)
        case ["trait", weight, test]:
            return Term(((_tried_condition(scope, test), 0),), whole(weight, "a weight"))
        case ["graded", weight, *steps] if steps:
            cases = (
                (_tried_condition(scope, test), real(cost, "a cost"))
                for cost, test in _pairs(steps)
            )
            return Term(tuple(cases), whole(weight, "a weight"))
        case ["near", weight, case, slot, widest, *ends] if ends:
            name = scope.typed(scope.looked_up(case, slot), Domain.NUMBER)
            return near(name, _pairs(ends), widest, weight)
    raise Misfit("cannot read a member of `like`", "write required, trait, graded or near")


def _pairs(items: Sequence[Item]) -> Iterator[tuple[Item, Item]]:
    if len(items) % 2:
        raise Misfit("these arguments must come in pairs", "add the missing weight, cost or end")
    return zip(items[::2], items[1::2], strict=True)
