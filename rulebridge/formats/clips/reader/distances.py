"""The score of an ordinary production under `closest`."""

from typing import cast

from rulebridge.formats.clips.reader.expressions import Expressions
from rulebridge.formats.clips.reader.forms import Form, Item
from rulebridge.formats.reading.expert.constants import Misfit, gap_ends, real, threshold, whole
from rulebridge.model import Condition, Domain, Gap, Missing, Similarity, Term, tests_in

_HELP = "write it as the other rules do, or make the change in the rules and export them again"


def score(tests: Expressions, item: Item) -> Similarity | float:
    match item:
        case int() | float():
            return item
        case ["relative-similarity", total, p, q, distance]:
            total, least = whole(total, "the total weight"), threshold(p, q)
        case _:
            raise Misfit("cannot tell this rule's score", _HELP)
    required: Condition | None = None
    match distance:
        case ["if", test, "then", 0 | ["if" | "+", *_] as inner, "else", most] if most == total:
            condition = tests.truth(test).true
            # One member that holds or not has this form too.
            is_member = inner == 0 and len({t.attribute for t in tests_in(condition)}) <= 1
            if not is_member or total == least == 1:
                required, distance = condition, inner
    is_sum = isinstance(distance, Form) and distance.head == "+" and len(distance) > 2
    parts = cast(Form, distance)[1:] if is_sum else [] if distance == 0 else [distance]
    found = Similarity(required, tuple(_term(tests, part) for part in parts), least)
    if found.total != total:
        message = f"the weights of this rule add up to {found.total}, not {total}"
        raise Misfit(message, f"write (relative-similarity {found.total} ...)")
    return found


def _term(tests: Expressions, item: Item) -> Term:
    cases: list[tuple[Condition, float | Gap]] = []
    while True:
        match item:
            case ["if", test, "then", ["/", size, widest], "else", weight] if not cases:
                gap = _gap(tests, size, real(widest, "a gap"), whole(weight, "a weight"))
                if (guard := tests.truth(test).true) != Missing(gap.attribute, negated=True):
                    raise Misfit("a gap must be measured wherever there is a number", _HELP)
                return Term(((guard, gap),), gap.weight)
            case ["if", test, "then", cost, "else", item]:
                cases.append((tests.truth(test).true, real(cost, "a cost")))
            case _ if cases:
                return Term(tuple(cases), whole(item, "a weight"))
            case _:
                raise Misfit("cannot read a part of this rule's distance", _HELP)


def _gap(tests: Expressions, size: Item, widest: float, weight: int) -> Gap:
    factor: Item = 1
    match size:
        case ["*", factor, size]:
            pass
    match size:
        case ["min", first, *others, most] if (factor, most) == (weight, widest):
            variables, intervals = zip(*map(_interval, (first, *others)), strict=True)
            names = {tests.scope.held(variable, Domain.NUMBER) for variable in variables}
            if len(names) == 1:
                return Gap(names.pop(), intervals, widest, weight)
    raise Misfit("the weight, the widest gap or the slot differs within one distance", _HELP)


def _interval(item: Item) -> tuple[Item, tuple[float, float]]:
    match item:
        case ["abs", ["-", str(variable), point] | ["-", point, str(variable)]]:
            return variable, gap_ends(point, point)
        case ["max", ["-", str(variable), high], 0]:
            return variable, gap_ends(None, high)
        case ["max", ["-", low, str(variable)], 0]:
            return variable, gap_ends(low, None)
        case ["max", ["-", low, str(variable)], ["-", same, high], 0] if same == variable:
            return variable, gap_ends(low, high)
    raise Misfit("cannot read how a gap is measured here", _HELP)
