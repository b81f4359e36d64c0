"""The functions that test values: those of CLIPS, and the export's own. A missing value is nil."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from math import inf

from rulebridge._support.diagnostics import quote
from rulebridge.formats.clips.reader.arithmetic import number, operand
from rulebridge.formats.clips.reader.forms import Atom, String, constant
from rulebridge.formats.clips.reader.scope import Functions, Note, Scope, is_day, lifted, missing
from rulebridge.formats.clips.reader.texts import ordered, prefix_is
from rulebridge.formats.clips.reader.values import (
    FLOAT,
    NUMBER,
    STRING,
    SYMBOL,
    Cases,
    Datum,
    Held,
    Multifield,
    Order,
    Prefix,
    Token,
    as_truth,
    atom,
    choosing,
    is_same,
    plain,
    spread,
    unfit,
)
from rulebridge.formats.reading import formulas
from rulebridge.formats.reading.lowering import Truth
from rulebridge.formats.reading.source import Misfit
from rulebridge.model import Compare, Domain, Missing, OneOf, Op, Test, TextMatch, Value, domain_of
from rulebridge.model.formulas import Reference
from rulebridge.model.retyping import as_domain
from rulebridge.model.tidy import both, either, negation

OPERATORS = {"<": Op.LT, "<=": Op.LE, ">": Op.GT, ">=": Op.GE, "=": Op.EQ, "<>": Op.NE}
TRUE, FALSE = Truth.constant(True), Truth.constant(False)
_ANY_SPELLING = (NUMBER, STRING | SYMBOL)


def all_true(truths: Sequence[Truth]) -> Truth:
    return Truth(both(own.true for own in truths), either(own.false for own in truths))


def any_true(truths: Sequence[Truth]) -> Truth:
    return ~all_true([~own for own in truths])


def _truth(test: Test) -> Truth:
    return Truth(test, negation(test))


def truthy(scope: Scope, datum: Datum) -> Truth:
    """Anything but FALSE counts as true, nil too."""
    if isinstance(datum, Multifield):
        help = "`holds`, `all-of` and the like stand only in `try-rule`"
        raise Misfit("a list stands in place of a test, and always counts as true", help)
    if isinstance(datum, Cases):
        return scope.test([datum], truthy)
    domain = scope.reading.domain(datum.formula) if isinstance(datum, Held) else None
    if domain not in (None, Domain.BOOLEAN):
        return TRUE
    return as_truth(datum) or ~same(scope, datum, "FALSE")


def same(scope: Scope, left: Datum, right: Datum) -> Truth:
    """Whether `eq`, or a pattern, takes two values for the same."""
    return scope.test([left, right], _same)


def _same(scope: Scope, left: Datum, right: Datum) -> Truth:
    if isinstance(left, Held) and isinstance(right, Held) and left.formula == right.formula:
        return TRUE
    left, right = plain(left), plain(right)
    if isinstance(left, Atom):
        left, right = right, left
    match left, right:
        case Held(), Held():
            return _same_values(scope, left, right)
        case Held(), _ if isinstance(right, Atom):
            return _among(scope, left, [right])
        case Prefix(), String(text):
            return prefix_is(scope, left, text)
        case Order(), int():
            return _pair(Op.EQ, scope, left, right)
        case Token.INDEX, str():
            return FALSE
        case Token.ID | Token.CASE, _ if left is right or right in ("nil", "FALSE"):
            return Truth.constant(left is right)
    if isinstance(left, Atom):
        return Truth.constant(is_same(left, right))
    raise unfit(right if isinstance(left, Held) else left, "a side of this comparison")


def _same_values(scope: Scope, left: Held, right: Held) -> Truth:
    domain = scope.reading.domain(left.formula) or scope.reading.domain(right.formula)
    left, right = (scope.without_choices(scope.typed(own, domain)) for own in (left, right))
    if domain is Domain.BOOLEAN:
        raise Misfit("rules cannot compare two booleans", "test each for TRUE or FALSE")
    if left.kinds != right.kinds or len(left.kinds or ()) != 1:
        scope.note(Note.STRICT)
    equal = formulas.compare(left.formula, Op.EQ, right.formula)
    gaps = [FALSE if scope.has(own) else missing(own) for own in (left, right)]
    one_gap = either(both([a.true, b.false]) for a, b in (gaps, gaps[::-1]))
    return Truth(either([equal.true, all_true(gaps).true]), either([equal.false, one_gap]))


def _among(scope: Scope, held: Held, atoms: Sequence[Atom]) -> Truth:
    """Whether `eq` takes a value for one of some constants."""
    others = [own for own in atoms if own != "nil"]
    on_nil = len(others) < len(atoms)
    if held.kinds is None:
        # Only a boolean has one spelling for each value.
        has_blanks = on_nil and not scope.has(held)
        if has_blanks or any(own not in ("TRUE", "FALSE") for own in others):
            scope.note(Note.STRICT)
    else:
        others = [own for own in others if type(own) in held.kinds]
        if others and any(kinds <= held.kinds for kinds in _ANY_SPELLING):
            scope.note(Note.STRICT)
    held = scope.without_choices(held)
    values = scope.values(held, others)
    if not values:
        return missing(held) if on_nil and not scope.has(held) else FALSE
    return scope.answered(held, _truth(OneOf(held.name, values)), on_nil=on_nil)


def _eq(scope: Scope, first: Datum, *others: Datum) -> Truth:
    return all_true([same(scope, first, other) for other in others])


def _neq(scope: Scope, first: Datum, *others: Datum) -> Truth:
    atoms = [own for own in map(plain, others) if isinstance(own, Atom)]
    if isinstance(held := plain(first), Held) and len(atoms) == len(others):
        return ~_among(scope, held, atoms)
    return ~any_true([same(scope, first, other) for other in others])


def _member(scope: Scope, wanted: Datum, items: Datum) -> Datum:
    if isinstance(items, Held) and items.is_list:
        item = atom(wanted, "an item of a list")
        if items.kinds is None or len(items.kinds) > 1:
            scope.note(Note.STRICT)
        is_there = has(scope, items, item) if type(item) in (items.kinds or NUMBER) else FALSE
    elif isinstance(items, Multifield) and not isinstance(wanted, Multifield):
        is_there = ~_neq(scope, wanted, *items.items)
    else:
        raise unfit(items, "the list of `member$`", "write it like (member$ ?x (create$ 1 2))")
    return choosing(is_there, Token.INDEX, "FALSE")


def has(scope: Scope, items: Datum, wanted: Datum) -> Truth:
    if not (isinstance(items, Held) and items.is_list):
        raise unfit(items, "the list of a decision", "bind it like (known flags $?flags)")
    return formulas.has(items.name, constant(atom(wanted, "an item of a list")))


def _comparison(op: Op, scope: Scope, *data: Datum) -> Truth:
    # = and <> compare the first operand with each of the others.
    is_chain = op not in (Op.EQ, Op.NE)
    pairs = pairwise(data) if is_chain else ((data[0], other) for other in data[1:])
    return all_true([scope.test(pair, partial(_pair, op)) for pair in pairs])


def _pair(op: Op, scope: Scope, left: Datum, right: Datum) -> Truth:
    if isinstance(plain(left), Atom) and not isinstance(plain(right), Atom):
        left, op, right = right, op.mirrored, left
    match left, plain(right):
        case Order(), 0:
            return ordered(scope, left, op)
        case Token.INDEX, 0:
            return Truth.constant(op.holds(1, 0))
        case "FALSE", _:
            scope.note(Note.UNGUARDED)
            return formulas.UNKNOWN
    first = scope.without_choices(number(scope, left))
    if isinstance(first.formula, Reference) and isinstance(right, int | float):
        return _truth(Compare(first.name, op, *scope.values(first, [right])))
    return formulas.compare(first.formula, op, scope.without_choices(number(scope, right)).formula)


def _compared(scope: Scope, left: Datum, test: Datum, right: Datum) -> Datum:
    if (op := OPERATORS.get(str(atom(test, "a test")))) is None:
        raise Misfit(f"`compared` has no test {quote(test)}", "write =, <>, <, <=, > or >=")
    sides = [scope.without_choices(operand(scope, own)) for own in (left, right)]
    domain = next(filter(None, (scope.reading.domain(own.formula) for own in sides)), None)
    first, second = (scope.typed(own, domain).formula for own in sides)
    truth = formulas.compare(first, op, second)
    if isinstance(truth.true, Test):
        return _three_valued(truth, truth.true.attribute)
    return "nil" if truth == formulas.UNKNOWN else truth


def _three_valued(truth: Truth, name: str) -> Cases:
    """A test that gives nil where `name` is missing."""
    return Cases(((truth.true, "TRUE"), (truth.false, "FALSE"), (Missing(name), "nil")))


def _text_test(scope: Scope, text: Datum, test: Datum, part: Datum) -> Cases:
    matches = {match.replace(" ", "-"): match for match in TextMatch}
    match text, matches.get(str(atom(test, "a test"))), part:
        case Held(), TextMatch() as how, String(wanted) if wanted:
            subject = scope.typed(operand(scope, text), Domain.TEXT)
            truth = formulas.text_test(subject.formula, how, wanted)
            assert isinstance(truth.true, Test)
            return _three_valued(truth, truth.true.attribute)
    raise Misfit("cannot read this `text-test`", 'write it like (text-test ?x starts-with "a")')


def _condition_value(scope: Scope, true: Datum, false: Datum) -> Cases:
    yes, no = (same(scope, own, "TRUE") for own in (true, false))
    rest = ((both([yes.false, no.true]), "FALSE"), (both([yes.false, no.false]), "nil"))
    return Cases(((yes.true, "TRUE"), *rest))


def _is_missing(scope: Scope, datum: Datum) -> Truth:
    if isinstance(held := plain(datum), Held):
        return missing(scope.without_choices(scope.typed(held, None)))
    return Truth.constant(atom(datum, "a value") in ("nil", String("")))


def _guard(function: str, domain: Domain, scope: Scope, datum: Datum) -> Truth:
    """Whether a value is there, and of some type."""
    if datum is Token.INDEX:
        datum = 1
    if not isinstance(held := plain(datum), Held):
        own = atom(datum, "a value")
        if function in ("stringp", "lexemep"):
            is_symbol = isinstance(own, str) and function == "lexemep"
            return Truth.constant(isinstance(own, String) or is_symbol)
        return Truth.constant(domain_of(as_domain(constant(own), domain)) is domain)
    if function == "lexemep":
        scope.typed(held, domain)
        return TRUE
    if function == "integerp" and held.kinds != frozenset({int}):
        raise Misfit("rules cannot tell 1 from 1.0, as `integerp` does", "use is-number")
    if function == "stringp" and held.kinds == SYMBOL:
        return FALSE
    if function == "stringp" and held.kinds != STRING:
        scope.note(Note.STRICT)
    elif function == "numberp" and held.kinds is None and not scope.has(held):
        scope.note(Note.NAN)
    return ~_is_missing(scope, scope.typed(held, domain))


def _listed(scope: Scope, datum: Datum, choices: Sequence[Atom], negated: bool) -> Truth:
    """Whether a value is one of some constants, however it is written. nil is neither way."""
    if not isinstance(held := plain(datum), Held):
        own = atom(datum, "a value")
        is_there = _typed(own) in map(_typed, choices)
        return Truth.constant(own not in ("nil", String("")) and is_there != negated)
    if held.kinds is None and scope.reading.domain(held.formula) is Domain.DATE:
        scope.note(Note.STRICT)
    held = scope.without_choices(held)
    return scope.answered(held, _truth(OneOf(held.name, scope.values(held, choices), negated)))


def _typed(own: Atom) -> tuple[Domain, Value]:
    return domain_of(constant(own)), constant(own)


def _one_of(negated: bool, scope: Scope, subject: Datum, *choices: Datum) -> Truth:
    strings = [own for own in spread(choices) if isinstance(own, String)]
    if len(strings) < len(spread(choices)):
        help = "put text in double quotes; compare a number with =, and a boolean with eq"
        raise Misfit("one-of and none-of match only strings", help)
    return _listed(scope, subject, strings, negated)


def _day(scope: Scope, datum: Datum) -> Datum:
    if isinstance(datum, Held):
        return Held(scope.typed(datum, Domain.DATE).formula, STRING)
    if datum == "nil" or (isinstance(datum, String) and is_day(datum.text)):
        return datum
    raise unfit(datum, "a day", "write a date as YYYY-MM-DD")


def passes(scope: Scope, value: Datum, test: Datum, *data: Datum) -> Truth:
    """The test of a dialogue's `holds`."""
    operands = spread(data)
    match atom(test, "a test"), operands:
        case "missing" | "present" as word, []:
            truth = _is_missing(scope, value)
            return truth if word == "missing" else ~truth
        case "in" | "not-in" | "on" | "not-on" as word, [_, *_]:
            subject = _day(scope, value) if word.endswith("on") else value
            choices = [atom(own, "one of a list of values") for own in operands]
            return _listed(scope, subject, choices, word.startswith("not"))
        case str(word), [bound] if word in OPERATORS and bound != String(""):
            there = ~_is_missing(scope, value)
            if there == FALSE:
                return FALSE
            inner = scope.assuming(there.true)
            if isinstance(bound, String):
                order = Order(_day(scope, value), bound)
                return all_true([there, ordered(inner, order, OPERATORS[word])])
            return all_true([there, _pair(OPERATORS[word], inner, value, bound)])
    help = (
        "write <, <=, > or >= and a value; in, not-in, on or not-on and values; missing; or present"
    )
    raise Misfit("cannot read the test of this `holds`", help)


def _converted(kinds: frozenset[type], domain: Domain, scope: Scope, datum: Datum) -> Datum:
    """`as-number` and `as-text`, which give each value one spelling."""
    if isinstance(datum, Held):
        is_sure = datum.is_sure and datum.kinds is not None
        return Held(scope.typed(datum, domain).formula, kinds, is_sure)
    if (own := atom(datum, "a value")) in ("nil", String("")):
        return "nil"
    if domain is Domain.TEXT:
        return String(str(constant(own)))
    return float(own) if isinstance(own, int | float) else "nil"


FUNCTIONS: Functions = {
    **{name: (partial(_comparison, op), 2, inf) for name, op in OPERATORS.items()},
    "!=": (partial(_comparison, Op.NE), 2, inf),
    "eq": (_eq, 2, inf),
    "neq": (_neq, 2, inf),
    "not": (lambda scope, datum: ~truthy(scope, datum), 1, 1),
    "member$": (lifted(_member), 2, 2),
    **{n: (lifted(partial(_guard, n, Domain.NUMBER)), 1, 1) for n in ("numberp", "integerp")},
    **{n: (lifted(partial(_guard, n, Domain.TEXT)), 1, 1) for n in ("stringp", "lexemep")},
}
_GUARDS = {
    "is-number": Domain.NUMBER,
    "is-date": Domain.DATE,
    "is-calendar-day": Domain.DATE,
    "is-boolean": Domain.BOOLEAN,
}
HELPERS: Functions = {
    **{name: (lifted(partial(_guard, name, own)), 1, 1) for name, own in _GUARDS.items()},
    "is-missing": (lifted(_is_missing), 1, 1),
    "one-of": (lifted(partial(_one_of, False)), 1, inf),
    "none-of": (lifted(partial(_one_of, True)), 1, inf),
    "day": (lifted(_day), 1, 1),
    "as-number": (lifted(partial(_converted, FLOAT, Domain.NUMBER)), 1, 1),
    "as-text": (lifted(partial(_converted, STRING, Domain.TEXT)), 1, 1),
    "or-nil": (lambda scope, datum: datum, 1, 1),
    "compared": (_compared, 3, 3),
    "text-test": (_text_test, 3, 3),
    "has": (has, 2, 2),
    "truth": (_condition_value, 2, 2),
}
