"""Tests on a part of a text: LIKE, and the functions that ask the same."""

from typing import NamedTuple

from sqlglot import exp

from rulebridge.formats.reading import formulas
from rulebridge.formats.reading.lowering import Connective, Truth
from rulebridge.formats.sql.reader.constants import constant, numeric
from rulebridge.formats.sql.reader.guards import MARK
from rulebridge.formats.sql.reader.nodes import Node, Type, arguments, bare, called
from rulebridge.formats.sql.reader.places import BeyondRules, outside
from rulebridge.formats.sql.vocabulary import DIALECTS
from rulebridge.model import Op, TextMatch

_FUNCTIONS: dict[object, TextMatch] = {
    exp.StartsWith: TextMatch.STARTS,
    exp.EndsWith: TextMatch.ENDS,
    exp.Contains: TextMatch.CONTAINS,
    "PREFIX": TextMatch.STARTS,
    "SUFFIX": TextMatch.ENDS,
}
#: Comparisons of a position that ask whether there is one.
_IS_FOUND = {(Op.GT, 0): True, (Op.GE, 1): True, (Op.NE, 0): True}
_IS_FOUND |= {(op.negated, bound): False for op, bound in _IS_FOUND}


class Pattern(NamedTuple):
    """The fixed parts of a text, with anything between them. One part is the whole text."""

    subject: Node
    parts: tuple[str, ...]
    negated: bool = False
    is_like: bool = False

    def truth(self, text: formulas.Operand) -> Truth:
        """For two parts, or three of which the outer ones are empty."""
        if len(self.parts) == 3:
            return formulas.text_test(text, TextMatch.CONTAINS, self.parts[1])
        start, end = self.parts
        tests = [formulas.text_test(text, TextMatch.STARTS, start)] if start or not end else []
        tests += [formulas.text_test(text, TextMatch.ENDS, end)] if end else []
        # The start and the end must not share a character.
        shared = (size for size in range(1, len(end) + 1) if start.endswith(end[:size]))
        tests += [formulas.compare(text, Op.NE, start + end[size:]) for size in shared]
        return Truth.joined(Connective.AND, tests)


def patterns_in(node: Node, dialect: str) -> list[Pattern]:
    """The patterns of LIKE or of a function such as `starts_with`. The text must fit one."""
    if match := _FUNCTIONS.get(called(node) or type(node)):
        subject, *parts = arguments(node)
        if len(parts) != 1:
            raise outside(node, "a test")
        return [_pattern(subject, match, _fixed(parts[0], node))]
    escape = DIALECTS[dialect].like_escape
    if type(node) is exp.Escape:
        escape, node = _fixed(node.expression, node), node.this
    if type(node) not in (exp.Like, exp.ILike):
        return []
    listed, negated = [node.expression], bool(node.args.get("negate"))
    if type(node.expression) is exp.Any and not negated:
        members = bare(node.expression.this)
        listed = members.expressions if type(members) in (exp.Tuple, exp.Array) else [members]
    found = [_like(node, _fixed(own, node), escape, dialect) for own in listed]
    subject, text = node.this, "".join(part for parts in found for part in parts)
    if type(node) is exp.ILike and text.lower() != text.upper():
        if not text.isascii():
            raise outside(node, "a test", "databases differ on the letter case of such text")
        if type(bare(subject)) is not exp.Lower:
            subject = exp.Lower(this=subject.copy())
        found = [tuple(map(str.lower, parts)) for parts in found]
    return [Pattern(subject, parts, negated, is_like=True) for parts in found]


def _like(node: Node, text: str, escape: str, dialect: str) -> tuple[str, ...]:
    parts, characters = [""], iter(text)
    for character in characters:
        if character == escape:
            if (character := next(characters, "")) not in ("%", "_", "[", escape):
                raise outside(node, "a test", "databases differ on an escape before no wildcard")
            parts[-1] += character
        elif character == "_" or (character == "[" and dialect == "tsql"):
            cause = f"`{character}` is a wildcard; for the sign, write `!{character}` ESCAPE '!'"
            raise outside(node, "a test", cause, BeyondRules)
        elif character != "%":
            parts[-1] += character
        elif parts[-1] or len(parts) == 1:
            parts.append("")
    if len(parts) > 3 or (len(parts) == 3 and (parts[0] or parts[2])):
        cause = "rules cannot say that one part comes after another"
        raise outside(node, "a test", cause, BeyondRules)
    return tuple(parts)


def compared_pattern(left: Node, op: Op, right: Node, dialect: str) -> Pattern | None:
    """The pattern of `strpos(x, 'a') > 0` or `left(x, 2) = 'ab'`."""
    left = bare(left)
    if type(left) is exp.StrPosition and not any(map(left.args.get, ("position", "occurrence"))):
        text, bound = _fixed(left.args["substr"], left), numeric(right)
        if text and isinstance(bound, int) and (op, bound) in _IS_FOUND:
            return _pattern(left.this, TextMatch.CONTAINS, text, not _IS_FOUND[op, bound])
        return None
    is_marked = type(left) is exp.Add and constant(left.expression) == MARK
    end = _end_of(bare(left.this) if is_marked else left, dialect)
    value = constant(right) if end else None
    if not (end and isinstance(value, str) and op in (Op.EQ, Op.NE)):
        return None
    subject, match, size = end
    value = value.removesuffix(MARK) if is_marked else value
    if (length := _length(value, subject, dialect)) > size:
        raise outside(left.parent, "a test", "the text is longer than the part that is cut off")
    # A text that is shorter than the part is all of it.
    whole = Pattern(subject, (value,), op is Op.NE)
    return _pattern(subject, match, value, op is Op.NE) if length == size else whole


def _end_of(node: Node, dialect: str) -> tuple[Node, TextMatch, int] | None:
    """The text, the end and the length of a part that is cut off one end."""
    match, size = None, None
    if type(node) in (exp.Left, exp.Right):
        match = TextMatch.STARTS if type(node) is exp.Left else TextMatch.ENDS
        size = numeric(node.expression)
    elif type(node) is exp.Substring:
        start, length = numeric(node.args.get("start")), node.args.get("length")
        if start == 1:
            match, size = TextMatch.STARTS, numeric(length)
        elif start and length is None and dialect == "sqlite":
            match, size = TextMatch.ENDS, -start
    return (node.this, match, size) if match and isinstance(size, int) and size > 0 else None


def _length(text: str, subject: Node, dialect: str) -> int:
    if _is_binary(subject):
        return len(text.encode(errors="replace"))
    return len(text.encode("utf-16-le", "replace")) // 2 if dialect == "tsql" else len(text)


def _pattern(subject: Node, match: TextMatch, text: str, negated: bool = False) -> Pattern:
    parts = {TextMatch.STARTS: (text, ""), TextMatch.ENDS: ("", text)}.get(match, ("", text, ""))
    return Pattern(subject, parts if text else ("", ""), negated)


def _fixed(node: Node, test: Node) -> str:
    text = constant(node.this if _is_binary(node) else node)
    if not isinstance(text, str):
        raise outside(test, "a test", "rules look only for fixed text", BeyondRules)
    return text


def _is_binary(node: Node) -> bool:
    return type(node) is exp.Cast and node.to.this is Type.BINARY
