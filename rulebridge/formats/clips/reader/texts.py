"""The functions of CLIPS on text. They take the symbol nil for the text "nil"."""

from rulebridge.formats.clips.reader.forms import String
from rulebridge.formats.clips.reader.scope import Functions, Note, Scope, lifted
from rulebridge.formats.clips.reader.values import (
    Datum,
    Held,
    Order,
    Prefix,
    Token,
    choosing,
    unfit,
)
from rulebridge.formats.reading import formulas
from rulebridge.formats.reading.lowering import Truth
from rulebridge.formats.reading.source import Misfit
from rulebridge.model import Domain, Op, TextMatch

_HELP = 'write (str-index "PART" ?text) or (eq (sub-string 1 4 ?text) "PART")'


def _matches(scope: Scope, text: Datum, match: TextMatch, part: str) -> Truth:
    if isinstance(text, String):
        return Truth.constant(match.holds(text.text, part))
    if not isinstance(text, Held):
        raise unfit(text, "a text", _HELP)
    holds_on_nil = match.holds("nil", part)
    if holds_on_nil and not scope.has(text):
        scope.note(Note.STRICT)
    truth = formulas.text_test(scope.typed(text, Domain.TEXT).formula, match, part)
    return scope.answered(text, truth, on_nil=holds_on_nil)


def _index(scope: Scope, part: Datum, text: Datum) -> Datum:
    if not isinstance(part, String) or not part.text:
        raise unfit(part, "the part that `str-index` looks for", _HELP)
    return choosing(_matches(scope, text, TextMatch.CONTAINS, part.text), Token.INDEX, "FALSE")


def _prefix(scope: Scope, start: Datum, end: Datum, text: Datum) -> Prefix:
    if start != 1 or not isinstance(end, int) or end < 1:
        raise Misfit("`sub-string` is read only for the first characters of a text", _HELP)
    return Prefix(text, end)


def prefix_is(scope: Scope, prefix: Prefix, part: str) -> Truth:
    if len(part) != prefix.size:
        message = f"this compares {prefix.size} characters with a text of {len(part)}"
        raise Misfit(message, "make the two lengths agree")
    return _matches(scope, prefix.text, TextMatch.STARTS, part)


def ordered(scope: Scope, order: Order, op: Op) -> Truth:
    """Compare the result of `str-compare` with 0. Days sort as text does, and nil after them."""
    left, right = order.left, order.right
    if isinstance(left, String):
        left, op, right = right, op.mirrored, left
    if isinstance(right, String) and isinstance(left, String | str):
        return Truth.constant(op.holds(getattr(left, "text", left), right.text))
    if not isinstance(left, Held) or not isinstance(right, Held | String) or right == String(""):
        raise unfit(right if isinstance(left, Held) else left, "a side of `str-compare`")
    is_equality = op in (Op.EQ, Op.NE)
    domain = scope.reading.domain(left.formula) or (Domain.TEXT if is_equality else Domain.DATE)
    if domain is not Domain.DATE and not (is_equality and domain is Domain.TEXT):
        raise Misfit("rules cannot sort text, apart from dates", "list the values with one-of")
    sides = [scope.typed(side, domain) for side in (left, right) if isinstance(side, Held)]
    may_have_a_time = domain is Domain.DATE and any(side.kinds is None for side in sides)
    if may_have_a_time or right == String("nil"):
        scope.note(Note.STRICT)
    if isinstance(right, String):
        truth = formulas.compare(left.formula, op, *scope.values(left, [right]))
        return scope.answered(left, truth, on_nil=op.holds("nil", right.text))
    if not all(map(scope.has, sides)):
        message = 'either side may be missing here, and would be compared as the text "nil"'
        raise Misfit(message, "test first that both are there, as with is-date")
    return formulas.compare(left.formula, op, right.formula)


FUNCTIONS: Functions = {
    "str-index": (lifted(_index), 2, 2),
    "sub-string": (lifted(_prefix), 3, 3),
    "str-compare": (lifted(lambda scope, left, right: Order(left, right)), 2, 2),
}
