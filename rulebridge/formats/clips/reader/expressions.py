"""The pattern and the tests of a production as a condition. A missing value is nil."""

from collections.abc import Sequence, Set
from functools import partial
from itertools import pairwise

from rulebridge._support.diagnostics import quote
from rulebridge.formats.clips.reader.forms import Form, Item, String, is_variable, symbol
from rulebridge.formats.clips.reader.scope import Note, Scope
from rulebridge.formats.reading.expert.constants import real, whole
from rulebridge.formats.reading.lowering import Connective, Operand, Truth, short_circuit
from rulebridge.formats.reading.source import Misfit
from rulebridge.model import Compare, Condition, Domain, Missing, OneOf, Op, Test
from rulebridge.model.tidy import negation

OPERATORS = {"<": Op.LT, "<=": Op.LE, ">": Op.GT, ">=": Op.GE, "=": Op.EQ, "<>": Op.NE}
_CONNECTIVES = {"and": Connective.AND, "or": Connective.OR}
_GUARDS = {
    "is-number": Domain.NUMBER,
    "numberp": Domain.NUMBER,
    "is-date": Domain.DATE,
    "is-calendar-day": Domain.DATE,
    "is-boolean": Domain.BOOLEAN,
    "stringp": Domain.TEXT,
}
_OURS = {*(name for name in _GUARDS if name.startswith("is-")), "is-missing", "one-of", "none-of"}
_KNOWN = (
    "a test may use and, or, not (the first two with two parts or more), comparisons, eq, neq, "
    "member$, one-of, none-of, is-number and is-missing"
)


def _answered(test: Test, present: Set[str], *, on_nil: bool = False) -> Truth:
    """A test that raises no error on nil, but gives the answer `on_nil`."""
    truth = Truth(test, negation(test))
    if isinstance(test, Missing) or test.attribute in present:
        return truth
    return truth.on_missing(test.attribute, on_nil)


def truth_of(scope: Scope, item: Item, present: Set[str] = frozenset()) -> Truth:
    """Where an expression is neither true nor false, it raises an error."""
    if item in ("TRUE", "FALSE"):
        return Truth.constant(item == "TRUE")
    if not isinstance(item, Form):
        # On a bare variable in `and` or `or`, versions 6.30 and 6.40 give different answers.
        raise Misfit("a value stands in place of a test", "write it like (eq ?variable TRUE)")
    with scope.nesting.into(item.span):
        return _call(scope, item, present)


def _call(scope: Scope, form: Form, present: Set[str]) -> Truth:
    function = form.head
    if function in _OURS:
        scope.require(function)
    match form[1:]:
        case [variable] if function in _GUARDS:
            name = scope.held(variable, _GUARDS[function])
            if function == "stringp":
                scope.note(Note.STRICT)
            elif function == "numberp" and name not in present:
                scope.note(Note.NAN)
            return _answered(Missing(name, negated=True), present)
        case [_, _, *_] if function in OPERATORS:
            return _comparison(scope, OPERATORS[function], form[1:], present)
        case [_, _, *_] if function in _CONNECTIVES:
            operands = (partial(truth_of, scope, item) for item in form[1:])
            return short_circuit(_CONNECTIVES[function], operands, present)
        case [inner] if function == "not":
            return ~truth_of(scope, inner, present)
        case [variable] if function == "is-missing":
            return _answered(Missing(scope.held(variable)), present)
        case [subject, *choices] if function in ("one-of", "none-of"):
            return _answered(_among(scope, subject, choices, function == "none-of"), present)
        case ["TRUE" | "FALSE" as left, "TRUE" | "FALSE" as right] if function == "eq":
            return Truth.constant(left == right)
        case [left, right] if function in ("eq", "neq"):
            left, right = (left, right) if is_variable(left) else (right, left)
            same = _same(scope, scope.held(left), [right], present)
            return same if function == "eq" else ~same
        case [variable, _, *_] if function == "neq":
            return ~_same(scope, scope.held(variable), form[2:], present)
        case [variable, ["create$", *choices]] if function == "member$":
            return _same(scope, scope.held(variable), choices, present)
    raise Misfit(f"cannot read this call of {quote(function)}", _KNOWN)


def _same(scope: Scope, name: str, constants: Sequence[Item], present: Set[str]) -> Truth:
    """Whether the value is one of these to `eq`, or to a pattern."""
    others = [item for item in constants if item != "nil"]
    test = OneOf(name, scope.values(name, others))
    # Only a boolean has one spelling for each value.
    if not all(item in ("TRUE", "FALSE") for item in constants):
        scope.note(Note.STRICT)
    return _answered(test, present, on_nil=len(others) < len(constants))


def _among(scope: Scope, subject: Item, choices: Sequence[Item], negated: bool) -> Test:
    if not all(isinstance(choice, String) for choice in choices):
        help = "put text in double quotes; compare a number with =, and a boolean with eq"
        raise Misfit("one-of and none-of match only strings", help)
    if isinstance(subject, Form):
        name = _day(scope, subject)
    else:
        name = scope.held(subject)
        if scope.slots.domain.get(name) is Domain.DATE:
            scope.note(Note.STRICT)
    return OneOf(name, scope.values(name, choices), negated)


def _day(scope: Scope, form: Item) -> str:
    match form:
        case ["day", variable]:
            scope.require("day")
            return scope.held(variable, Domain.DATE)
    raise Misfit("cannot read what is compared here", "for a date, write (day ?variable)")


def _comparison(scope: Scope, op: Op, operands: Sequence[Item], present: Set[str]) -> Truth:
    match operands:
        case [["str-compare", day, String(text) as bound], 0] if text:
            name = _day(scope, day)
            (value,) = scope.values(name, [bound])
            # nil sorts after every day.
            on_nil = op in (Op.GT, Op.GE, Op.NE)
            return _answered(Compare(name, op, value), present, on_nil=on_nil)
        case [["+", _, _, *_] | ["if", *_] as total, needed] if op.is_lower_bound:
            number = whole(needed, "the number needed", 0)
            return Truth.of_sum(_terms(scope, total, present), op, number)
    # = and <> compare the first operand with each of the others.
    is_chain = op not in (Op.EQ, Op.NE)
    pairs = pairwise(operands) if is_chain else ((operands[0], x) for x in operands[1:])
    links = (partial(_pair, scope, op, left, right) for left, right in pairs)
    return short_circuit(Connective.AND, links, present)


def _pair(scope: Scope, op: Op, left: Item, right: Item, present: Set[str]) -> Truth:
    if not is_variable(left):
        left, op, right = right, op.mirrored, left
    name = scope.held(left, Domain.NUMBER)
    if name not in present:
        scope.note(Note.UNGUARDED)
    (value,) = scope.values(name, [right]) or (real(right, "the other side"),)
    return Truth(Compare(name, op, value), Compare(name, op.negated, value))


def _terms(scope: Scope, total: Form, present: Set[str]) -> list[tuple[Truth, int]]:
    """The tests that a sum counts, each with its weight."""
    terms = []
    for term in total[1:] if total.head == "+" else [total]:
        match term:
            case ["if", test, "then", weight, "else", 0]:
                terms.append((truth_of(scope, test, present), whole(weight, "a weight", 0)))
            case _:
                help = "write each part like (if TEST then 1 else 0)"
                raise Misfit("a sum is read only where it counts tests", help)
    return terms


def left_side(scope: Scope, elements: Sequence[Item], state: str) -> Condition:
    """`state` is what the target's slot holds while the rules are tried."""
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
    parts = [partial(_field, scope, field) for field in fields if isinstance(field, Form)]
    for element in elements[1:]:
        match element:
            case ["test", Form() as expression]:
                parts.append(partial(truth_of, scope, expression))
            case _:
                with scope.program.source.at(getattr(element, "span", pattern.span)):
                    raise Misfit("only a `test` can follow the pattern", help)
    return short_circuit(Connective.AND, parts, frozenset()).true


def _field(scope: Scope, field: Form, present: Set[str]) -> Truth:
    with scope.program.source.at(field.span):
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
        choices = (_all_terms(scope, name, choice) for choice in _split(items, "|"))
        return short_circuit(Connective.OR, choices, present)


def _all_terms(scope: Scope, name: str, items: Sequence[Item]) -> Operand:
    terms = [_term(scope, name, term) for term in _split(items, "&")]
    return partial(short_circuit, Connective.AND, terms)


def _hides_tests(terms: Sequence[list[Item]]) -> bool:
    """In 6.30 and 6.40, `"a"&"a"` and `nil&:(stringp ?x)` go wrong. `~nil&"a"` does not."""
    sizes = sorted(map(len, terms))
    is_guarded = sizes == [1, 2] and ["~", "nil"] in terms and ["nil"] not in terms
    return len(sizes) > 1 and 1 in sizes and not is_guarded


def _term(scope: Scope, name: str, items: Sequence[Item]) -> Operand:
    match items:
        case ["~", first, *rest] if first != "~":
            term = _term(scope, name, [first, *rest])
            return lambda present: ~term(present)
        case [":", Form() as expression]:
            return partial(truth_of, scope, expression)
        case [constant]:
            return partial(_same, scope, name, [constant])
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
