"""The score of a rule under `policy closest`."""

from collections.abc import Iterator, Sequence

from rulebridge.formats.clips.reader.dialogues import slot_value, tried
from rulebridge.formats.clips.reader.expressions import evaluate, fixed, truth_of
from rulebridge.formats.clips.reader.forms import Item
from rulebridge.formats.clips.reader.scope import Scope
from rulebridge.formats.clips.reader.values import Held, plain
from rulebridge.formats.reading.constants import like, near, real, require_total, threshold, whole
from rulebridge.formats.reading.graded import not_a_distance, read_cost, read_distance
from rulebridge.formats.reading.source import Misfit
from rulebridge.model import Condition, Domain, Similarity, Term, formulas
from rulebridge.model.formulas import Formula, Function, Operator


def condition_of(scope: Scope, item: Item) -> Condition:
    """The condition that a dialogue gives to `try-rule`."""
    members = tried(scope, [evaluate(scope, item)])
    if len(members) != 1:
        raise Misfit("`try-rule` takes one condition", "join them with all-of or any-of")
    return members[0][0].true


def score_of(scope: Scope, item: Item) -> Similarity | float:
    """What an ordinary production gives to `consider` or `propose`, and a base's to `try-like`."""
    # A member of `like` takes no names for its bounds.
    scope = scope.folding()
    match item:
        case ["relative-similarity", total, p, q, distance]:
            found = read_distance(_formula(scope, distance), threshold(p, q))
        case ["like", total, p, q, required, *costs] if scope.reading.program.is_whole_base:
            terms = tuple(read_cost(_formula(scope, cost)) for cost in costs)
            needed = None if required == "TRUE" else condition_of(scope, required)
            found = Similarity(needed, terms, threshold(p, q))
        case _:
            return real(fixed(scope, item, "a rule's score"), "a rule's score")
    require_total(found, total)
    return found


def _formula(scope: Scope, item: Item) -> Formula:
    """A distance in the very form in which it is written."""

    def each(parts: Sequence[Item]) -> tuple[Formula, ...]:
        return tuple(_formula(scope, part) for part in parts)

    match item:
        case ["+" | "-" | "*" | "/" as operator, *parts] if len(parts) > 1:
            return formulas.Operation(Operator(operator), each(parts))
        case ["abs" | "min" | "max" as function, *parts]:
            return formulas.Call(Function(function), each(parts))
        case ["if", *_]:
            return _choice(scope, item)
    value = plain(evaluate(scope, item))
    if isinstance(value, int | float):
        return formulas.Number(value)
    if isinstance(value, Held):
        return formulas.Reference(scope.typed(value, Domain.NUMBER).name)
    raise not_a_distance(scope.visit.construct.span)


def _choice(scope: Scope, item: Item) -> Formula:
    """An attribute with many levels has a chain of `if`s that is too long for recursion."""
    cases: list[tuple[Condition, Formula]] = []
    while True:
        match item:
            case ["if", ["is-open", _], "then", _, "else", item]:
                continue
            case ["if", test, "then", value, "else", item]:
                cases.append((truth_of(scope, test).true, _formula(scope, value)))
            case ["if", *_]:
                raise not_a_distance(scope.visit.construct.span)
            case _:
                last = _formula(scope, item)
                return formulas.Choice(tuple(cases), last) if cases else last


def tried_score(scope: Scope, item: Item) -> Similarity | float:
    """The score that the dialogue of a classifier gives to `try-rule`."""
    match item:
        case ["no-other-rule"]:
            return 0
        case ["like", p, q, *members]:
            return like([_member(scope.folding(), member) for member in members], p, q)
    raise Misfit("cannot tell this rule's score", "write (like 1 1 (required CONDITION))")


def _member(scope: Scope, item: Item) -> Condition | Term:
    def weight(own: Item) -> int:
        return whole(fixed(scope, own, "a weight"), "a weight")

    match item:
        case ["required", test]:
            return condition_of(scope, test)
        case ["trait", points, test]:
            return Term(((condition_of(scope, test), 0),), weight(points))
        case ["graded", points, *steps] if steps:
            cases = ((condition_of(scope, t), real(cost, "a cost")) for cost, t in _pairs(steps))
            return Term(tuple(cases), weight(points))
        case ["near", points, case, slot, widest, *ends] if ends:
            value = slot_value(scope, evaluate(scope, case), evaluate(scope, slot))
            if isinstance(value, Held):
                ranges = _pairs([fixed(scope, end, "the end of a range") for end in ends])
                return near(scope.typed(value, Domain.NUMBER).name, ranges, widest, weight(points))
    raise Misfit("cannot read a member of `like`", "write required, trait, graded or near")


def _pairs(items: Sequence[Item]) -> Iterator[tuple[Item, Item]]:
    if len(items) % 2:
        raise Misfit("these arguments must come in pairs", "add the missing weight, cost or end")
    return zip(items[::2], items[1::2], strict=True)
