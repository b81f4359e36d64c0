"""The left side of a production as a condition."""

from collections.abc import Sequence, Set
from functools import partial

from rulebridge._support.diagnostics import quote
from rulebridge.formats.clips.reader.expressions import Expressions
from rulebridge.formats.clips.reader.forms import Form, Item, is_variable, symbol
from rulebridge.formats.reading.expert.constants import Misfit, placed
from rulebridge.formats.reading.lowering import Connective, Operand, Truth, short_circuit
from rulebridge.model import Condition


def left_side(tests: Expressions, elements: Sequence[Item], state: str) -> Condition:
    """`state` is what the target's slot holds while the rules are tried."""
    scope = tests.scope
    match elements:
        case [str(variable), "<-", *rest] if is_variable(variable):
            scope.case, elements = variable, rest
    help = f"write one pattern like (case ({scope.slots.target} {state}) ...), and then any tests"
    pattern = next(iter(elements), None)
    if not isinstance(pattern, Form) or pattern.head != "case":
        raise Misfit("this rule does not start by matching a case", help)
    fields = [field for field in pattern[1:] if field != [scope.slots.target, state]]
    if len(fields) != len(pattern) - 2:
        raise Misfit(f"this rule does not wait for ({scope.slots.target} {state})", help)
    slots = {field.head for field in pattern[1:] if isinstance(field, Form) and field.head}
    if len(slots) < len(pattern) - 1:
        raise Misfit("a pattern must name each slot once", "join the tests on a slot with &")
    parts = [partial(_field, tests, field) for field in fields if isinstance(field, Form)]
    for element in elements[1:]:
        match element:
            case ["test", Form() as expression]:
                parts.append(partial(tests.truth, expression))
            case _:
                with placed(scope.program.source, getattr(element, "span", pattern.span)):
                    raise Misfit("only a `test` can follow the pattern", help)
    return short_circuit(Connective.AND, parts, frozenset()).true


def _field(tests: Expressions, field: Form, present: Set[str]) -> Truth:
    scope = tests.scope
    with placed(scope.program.source, field.span):
        slot, items = symbol(field[0]), field[1:]
        if slot not in scope.slots:
            scope.slots.attribute(slot)  # it refuses the name
        match items:
            # A variable at the start stands apart: `?x&a|b` is `?x&(a|b)`.
            case [str(first)] | [str(first), "&", _, *_] if first[0] == "?" and first[1:2] != "*":
                if first != "?":
                    scope.bind(first, slot)
                items = items[2:]
                if not items:
                    return Truth.constant(True)
        name = scope.slots.attribute(slot)
        if "|" not in items and _hides_tests(_split(items, "&")):
            message = "CLIPS can misjudge a pattern that joins a constant and other tests with &"
            raise Misfit(message, "write the constant alone")
        choices = (_all_terms(tests, name, choice) for choice in _split(items, "|"))
        return short_circuit(Connective.OR, choices, present)


def _all_terms(tests: Expressions, name: str, items: Sequence[Item]) -> Operand:
    terms = [_term(tests, name, term) for term in _split(items, "&")]
    return partial(short_circuit, Connective.AND, terms)


def _hides_tests(terms: Sequence[list[Item]]) -> bool:
    """In 6.30 and 6.40, `"a"&"a"` and `nil&:(stringp ?x)` go wrong. `~nil&"a"` does not."""
    sizes = sorted(map(len, terms))
    is_guarded = sizes == [1, 2] and ["~", "nil"] in terms and ["nil"] not in terms
    return len(sizes) > 1 and 1 in sizes and not is_guarded


def _term(tests: Expressions, name: str, items: Sequence[Item]) -> Operand:
    match items:
        case ["~", first, *rest] if first != "~":
            term = _term(tests, name, [first, *rest])
            return lambda present: ~term(present)
        case [":", Form() as expression]:
            return tests.operand(expression)
        case [constant]:
            return partial(tests.same, name, [constant])
    raise Misfit(
        f"cannot read the test on {quote(name)}",
        "write constants or :(TEST), each perhaps after ~, and join them with & and |",
    )


def _split(items: Sequence[Item], connective: str) -> list[list[Item]]:
    runs: list[list[Item]] = [[]]
    for item in items:
        if item == connective:
            runs.append([])
        else:
            runs[-1].append(item)
    return runs
