"""The functions that test values: those of CLIPS, and the export's own. A missing value is nil."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from math import inf
from typing import cast

from rulebridge._support.diagnostics import quote
from rulebridge.formats.clips.reader import values
from rulebridge.formats.clips.reader.arithmetic import number, operand
from rulebridge.formats.clips.reader.forms import BLANKS, Atom, String, constant
from rulebridge.formats.clips.reader.scope import Caveat, Functions, Scope
from rulebridge.formats.clips.reader.values import Datum, Held, Pending, Token, atom, plain, unfit
from rulebridge.formats.reading import formulas
from rulebridge.formats.reading.lowering import Truth
from rulebridge.formats.reading.source import Misfit
from rulebridge.model import Compare, Domain, Missing, OneOf, Op, Test, TextMatch, domain_of
from rulebridge.model.formulas import Reference
from rulebridge.model.retyping import as_domain
from rulebridge.model.tidy import both, either

OPERATORS = {"<": Op.LT, "<=": Op.LE, ">": Op.GT, ">=": Op.GE, "=": Op.EQ, "<>": Op.NE, "!=": Op.NE}
TRUE, FALSE = Truth.constant(True), Truth.constant(False)


def all_true(truths: Sequence[Truth]) -> Truth:
    return Truth(both(own.true for own in truths), either(own.false for own in truths))


def any_true(truths: Sequence[Truth]) -> Truth:
    return ~all_true([~own for own in truths])


def truthy(scope: Scope, datum: Datum) -> Truth:
    """Anything but FALSE counts as true, nil too."""
    if isinstance(datum, list):
        help = "`holds`, `all-of` and the like stand only in `try-rule`"
        raise Misfit("a list stands in place of a test, and always counts as true", help)
    return values.as_truth(datum) or ~same(scope, datum, "FALSE")


def same(scope: Scope, left: Datum, right: Datum) -> Truth:
    """Whether `eq`, or a pattern, takes two values for the same."""
    return scope.test([left, right], _same)


def _same(scope: Scope, left: Datum, right: Datum) -> Truth:
    left, right = plain(left), plain(right)
    if isinstance(left, Atom):
        left, right = right, left
    match left, right:
        case Held(), Held():
            if left.kind is None or left.kind is not right.kind:
                scope.warn(Caveat.STRICT)
            equal = _related(scope, left, Op.EQ, right)
            gaps = [FALSE if scope.has(own) else is_missing(scope, own) for own in (left, right)]
            is_same = either([equal.true, all_true(gaps).true])
            one_gap = either(both([a.true, b.false]) for a, b in (gaps, gaps[::-1]))
            return Truth(is_same, either([equal.false, one_gap]))
        case Held(), _ if isinstance(right, Atom):
            return _among(scope, left, [right])
        case Pending("sub-string", (1, size, text)), String(part) if size == len(part):
            return _matches(scope, text, TextMatch.STARTS, right)
        case Pending("str-compare"), 0 if isinstance(right, int):
            return compared(scope, left, Op.EQ, right)
        case Token.INDEX, str():
            return FALSE
        case Token.ID | Token.CASE, _ if left is right or right in ("nil", "FALSE"):
            return Truth.constant(left is right)
    if isinstance(left, Atom):
        return Truth.constant(type(left) is type(right) and left == right)
    raise unfit(right if isinstance(left, Held) else left, "a side of this comparison")


def _among(scope: Scope, held: Held, atoms: Sequence[Atom]) -> Truth:
    """Whether `eq` takes a value for one of some constants."""
    on_nil = "nil" in atoms and not scope.has(held)
    others = [own for own in atoms if own != "nil" and held.kind in (None, type(own))]
    if others == ["FALSE"] and scope.domain(held.formula) not in (None, Domain.BOOLEAN):
        others = []
    # Only a boolean has one spelling for each value.
    if held.kind is None and (on_nil or not set(others) <= {"TRUE", "FALSE"}):
        scope.warn(Caveat.STRICT)
    if listed := scope.values(held, others):
        return scope.answered(held, Truth.of(OneOf(held.name, listed)), on_nil=on_nil)
    return is_missing(scope, held) if on_nil else FALSE


def _neq(scope: Scope, first: Datum, *others: Datum) -> Truth:
    atoms = [own for own in map(plain, others) if isinstance(own, Atom)]
    if isinstance(held := plain(first), Held) and len(atoms) == len(others):
        return ~_among(scope, held, atoms)
    return ~any_true([same(scope, first, other) for other in others])


def _member(scope: Scope, wanted: Datum, items: Datum) -> Datum:
    if isinstance(items, list) and not isinstance(wanted, list):
        is_there = ~_neq(scope, wanted, *items)
    else:
        is_there = has(scope, items, wanted, strictly=True)
    return values.choosing(is_there, Token.INDEX, "FALSE")


def has(scope: Scope, items: Datum, wanted: Datum, *, strictly: bool = False) -> Truth:
    if not (isinstance(items, Held) and items.is_list):
        raise unfit(items, "a list", "write (create$ 1 2), or bind it like (known flags $?flags)")
    item = atom(wanted, "an item of a list")
    if strictly and items.kind is not type(item):
        raise Misfit("the list may hold this value in another spelling", "use `has`")
    return formulas.has(items.name, constant(item))


def _comparison(op: Op, scope: Scope, *data: Datum) -> Truth:
    # = and <> compare the first operand with each of the others.
    is_chain = op not in (Op.EQ, Op.NE)
    pairs = pairwise(data) if is_chain else ((data[0], other) for other in data[1:])
    return all_true([compared(scope, left, op, right) for left, right in pairs])


def compared(scope: Scope, left: Datum, op: Op, right: Datum) -> Truth:
    if isinstance(left, Atom) and not isinstance(right, Atom):
        left, op, right = right, op.mirrored, left
    match left, right:
        case Pending("str-compare", (one, other)), 0:
            return sorted_as_text(scope, one, op, other)
    first, second = number(scope, left), number(scope, right)
    if isinstance(first.formula, Reference) and isinstance(right, int | float):
        return Truth.of(Compare(first.name, op, *scope.values(first, [right])))
    return formulas.compare(first.formula, op, second.formula)


def _related(scope: Scope, left: Held, op: Op, right: Held) -> Truth:
    domain = scope.domain(left.formula) or scope.domain(right.formula)
    if domain is Domain.BOOLEAN:
        raise Misfit("rules cannot compare two booleans", "test each for TRUE or FALSE")
    first, second = (scope.typed(own, domain).formula for own in (left, right))
    return formulas.compare(first, op, second)


def sorted_as_text(scope: Scope, left: Datum, op: Op, right: Datum) -> Truth:
    """Compare the result of `str-compare` with 0. Days sort as text does, and nil after them."""
    if isinstance(left, String):
        left, op, right = right, op.mirrored, left
    if not isinstance(left, Held) or not isinstance(right, Held | String) or right in BLANKS:
        raise unfit(right if isinstance(left, Held) else left, "a side of `str-compare`")
    domain = scope.domain(left.formula) or (Domain.TEXT if op in (Op.EQ, Op.NE) else Domain.DATE)
    if domain is not Domain.DATE and (domain is not Domain.TEXT or op not in (Op.EQ, Op.NE)):
        raise Misfit("rules cannot sort text, apart from dates", "list the values with one-of")
    sides = [scope.typed(side, domain) for side in (left, right) if isinstance(side, Held)]
    if domain is Domain.DATE and any(side.kind is None for side in sides):
        scope.warn(Caveat.STRICT)
    if isinstance(right, String):
        truth = formulas.compare(left.formula, op, *scope.values(left, [right]))
        return scope.answered(left, truth, on_nil=op.holds("nil", right.text))
    if not all(map(scope.has, sides)):
        message = 'either side may be missing here, and would be compared as the text "nil"'
        raise Misfit(message, "test first that both are there, as with is-date")
    return formulas.compare(left.formula, op, right.formula)


def _text_truth(scope: Scope, text: Datum, match: TextMatch | None, part: Datum) -> Truth:
    if not (isinstance(text, Held) and match and isinstance(part, String) and part.text):
        raise Misfit("cannot read this test of a text", "test a slot for a constant string")
    return formulas.text_test(scope.typed(text, Domain.TEXT).formula, match, part.text)


def _matches(scope: Scope, text: Datum, match: TextMatch, part: Datum) -> Truth:
    """The functions of CLIPS take the symbol nil for the text "nil"."""
    truth = _text_truth(scope, text, match, part)
    on_nil = match.holds("nil", cast(String, part).text)
    if on_nil:
        scope.warn(Caveat.STRICT)
    return scope.answered(cast(Held, text), truth, on_nil=on_nil)


def _index(scope: Scope, part: Datum, text: Datum) -> Datum:
    return values.choosing(_matches(scope, text, TextMatch.CONTAINS, part), Token.INDEX, "FALSE")


def _three_valued(function: str, scope: Scope, left: Datum, test: Datum, right: Datum) -> Datum:
    """`compared` and `text-test`, which give nil where an operand is missing."""
    word = str(atom(test, "a test"))
    if any(isinstance(own, Held) and not (own.kind or scope.has(own)) for own in (left, right)):
        scope.warn(Caveat.STRICT)
    if function == "text-test":
        matches = {match.replace(" ", "-"): match for match in TextMatch}
        truth = _text_truth(scope, left, matches.get(word), right)
    elif word in OPERATORS:
        truth = _related(scope, operand(scope, left), OPERATORS[word], operand(scope, right))
    else:
        raise Misfit(f"`compared` has no test {quote(word)}", "write =, <>, <, <=, > or >=")
    if not isinstance(truth.true, Test):
        return "nil" if truth == formulas.UNKNOWN else truth
    unknown = Missing(truth.true.attribute)
    return values.Cases(((truth.true, "TRUE"), (truth.false, "FALSE"), (unknown, "nil")))


def is_missing(scope: Scope, datum: Datum) -> Truth:
    if isinstance(held := plain(datum), Held):
        return Truth.of(Missing(scope.typed(held, None).name))
    return Truth.constant(atom(datum, "a value") in BLANKS)


def _guard(function: str, domain: Domain, scope: Scope, datum: Datum) -> Truth:
    """Whether a value is there, and of some type."""
    if not isinstance(held := plain(datum), Held):
        own = 1 if datum is Token.INDEX else atom(datum, "a value")
        if function == "stringp":
            return Truth.constant(isinstance(own, String))
        return Truth.constant(domain_of(as_domain(constant(own), domain)) is domain)
    if function == "stringp" and held.kind is not String:
        scope.warn(Caveat.STRICT)
    elif function == "numberp" and held.kind is None and not scope.has(held):
        scope.warn(Caveat.NAN)
    return ~is_missing(scope, scope.typed(held, domain))


def _is_lexeme(scope: Scope, datum: Datum) -> Truth:
    """Any text is one, and so is nil."""
    if isinstance(datum, Held):
        scope.typed(datum, Domain.TEXT)
        return TRUE
    return Truth.constant(isinstance(atom(datum, "a text"), String | str))


def listed(scope: Scope, datum: Datum, choices: Sequence[Atom], negated: bool) -> Truth:
    """Whether a value is one of some constants, however it is written. nil is neither way."""
    if not isinstance(held := plain(datum), Held):
        own = atom(datum, "a value")
        is_there = constant(own) in map(constant, choices)
        return Truth.constant(own not in BLANKS and is_there != negated)
    if held.kind is None and scope.domain(held.formula) is Domain.DATE:
        scope.warn(Caveat.STRICT)
    return scope.answered(held, Truth.of(OneOf(held.name, scope.values(held, choices), negated)))


def _one_of(negated: bool, scope: Scope, subject: Datum, *choices: Datum) -> Truth:
    strings = [own for own in values.spread(choices) if isinstance(own, String)]
    if len(strings) < len(values.spread(choices)):
        help = "put text in double quotes; compare a number with =, and a boolean with eq"
        raise Misfit("one-of and none-of match only strings", help)
    return listed(scope, subject, strings, negated)


def converted(domain: Domain, scope: Scope, datum: Datum) -> Datum:
    """`as-number`, `as-text` and `day`, which give each value one spelling."""
    if isinstance(datum, Held):
        kind = float if domain is Domain.NUMBER else String
        return Held(scope.typed(datum, domain).formula, kind)
    if (own := atom(datum, "a value")) in BLANKS:
        return "nil"
    if domain_of(as_domain(constant(own), domain)) is not domain:
        raise unfit(own, f"a value of the type {domain}", "check the value")
    return float(own) if isinstance(own, int | float) else String(str(constant(own)))


_GUARDS = {
    **dict.fromkeys(["numberp", "is-number"], Domain.NUMBER),
    **dict.fromkeys(["is-date", "is-calendar-day"], Domain.DATE),
    "is-boolean": Domain.BOOLEAN,
    "stringp": Domain.TEXT,
}
FUNCTIONS: Functions = {
    **{name: (partial(_comparison, op), 2, inf) for name, op in OPERATORS.items()},
    **{name: (partial(_guard, name, domain), 1, 1) for name, domain in _GUARDS.items()},
    **{name: (partial(_three_valued, name), 3, 3) for name in ("compared", "text-test")},
    "eq": (lambda scope, first, *rest: all_true([_same(scope, first, o) for o in rest]), 2, inf),
    "neq": (_neq, 2, inf),
    "lexemep": (_is_lexeme, 1, 1),
    "member$": (_member, 2, 2),
    "str-index": (_index, 2, 2),
    "sub-string": (lambda scope, *data: Pending("sub-string", data), 3, 3),
    "str-compare": (lambda scope, *data: Pending("str-compare", data), 2, 2),
    "is-missing": (is_missing, 1, 1),
    "one-of": (partial(_one_of, False), 1, inf),
    "none-of": (partial(_one_of, True), 1, inf),
    "day": (partial(converted, Domain.DATE), 1, 1),
    "as-number": (partial(converted, Domain.NUMBER), 1, 1),
    "as-text": (partial(converted, Domain.TEXT), 1, 1),
    "has": (has, 2, 2),
}
