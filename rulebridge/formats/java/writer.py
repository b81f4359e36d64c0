"""Java 17: one class, in ASCII, that needs only `java.base`."""

import re
from collections.abc import Sequence
from datetime import date
from typing import ClassVar

from rulebridge._support.diagnostics import quote, shorten
from rulebridge.formats.writing.module import Statement
from rulebridge.formats.writing.typed import Field, TypedWriter
from rulebridge.model import Domain, Has, Model, Op, Value
from rulebridge.model.formulas import Function

_KEYWORDS = frozenset(
    """_ abstract assert boolean break byte case catch char class const continue default do double
    else enum extends false final finally float for goto if implements import instanceof int
    interface long native new null package private protected public return short static strictfp
    super switch synchronized this throw throws transient true try void volatile
    while""".split()  # noqa: SIM905
)
#: A row and its builder have a method for each column, beside these.
_METHODS = frozenset(
    """build builder clone equals finalize getClass hashCode notify notifyAll toString
    wait""".split()  # noqa: SIM905
)
#: The types that the code names, and the words that no class may be called.
_NO_CLASS = frozenset(
    """ArrayList Boolean Builder Double LinkedHashMap List LocalDate Map Math Result Row String
    Tally java permits record sealed var yield""".split()  # noqa: SIM905
)
_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
#: A constructor has 255 slots, of which a double takes two. `this` and method handles need some.
_RECORD_SLOTS = 250
#: A class file has 65,535 entries in its constant pool, and as many bytes for a method or a text.
_POOL, _MOST_FIELDS, _LONGEST_TEXT = 64_000, 5_000, 21_845


class Java(TypedWriter):
    language = "Java"
    forbidden = re.compile("[\ud800-\udfff]")
    never = "false"
    nan = "Double.NaN"
    member = "."
    reserved = _KEYWORDS | _METHODS
    #: HotSpot compiles no method of more than 8,000 bytes, and a token takes at most four.
    largest_routine = 1_900
    types: ClassVar = {
        Domain.NUMBER: "double",
        Domain.TEXT: "String",
        Domain.BOOLEAN: "Boolean",
        Domain.DATE: "LocalDate",
    }
    blanks: ClassVar = dict.fromkeys(types, "null") | {Domain.NUMBER: nan}
    built_in: ClassVar = {
        own: f"Math.{own}" for own in (Function.ABS, Function.FLOOR, Function.MIN, Function.MAX)
    }

    def comment_line(self, text: str) -> str:
        """Java reads a backslash and `u` as an escape even here, unless it is doubled."""
        return ("// " + _in_ascii(self.comment(text).replace("\\", "\\\\"))).rstrip()

    def constant(self, value: str | bool | date) -> str:
        if isinstance(value, date):
            return f"LocalDate.of({value.year}, {value.month}, {value.day})"
        if isinstance(value, bool):
            # Beside a plain `true`, a conditional expression would unbox null.
            return f"Boolean.{str(value).upper()}"
        if len(value.encode("utf-16-le")) > 2 * _LONGEST_TEXT:
            shown = quote(shorten(value, 40))
            raise self.refusal(f"cannot hold text of over {_LONGEST_TEXT:,} characters: {shown}")
        return '"' + _in_ascii("".join(_ESCAPES.get(char, char) for char in value)) + '"'

    def is_nan(self, variable: str, negated: bool) -> str:
        return f"{'!' if negated else ''}Double.isNaN({variable})"

    def is_missing(self, code: str, domain: Domain, negated: bool) -> str:
        if domain in (Domain.BOOLEAN, Domain.DATE):
            return f"{code} {'!=' if negated else '=='} null"
        return super().is_missing(code, domain, negated)

    def equals(self, variable: str, value: Value | None, negated: bool) -> str:
        """The constant comes first, since the variable may be null."""
        if isinstance(value, str | bool | date):
            return f"{'!' if negated else ''}{self.literal(value)}.equals({variable})"
        return super().equals(variable, value, negated)

    def relation(self, sides: Sequence[str], op: Op, domain: Domain) -> str:
        if domain is not Domain.NUMBER:
            sides = [self.enclosed(f"{sides[0]}.compareTo(", sides[1], ")"), "0"]
        return super().relation(sides, op, domain)

    def has(self, test: Has, negated: bool) -> str:
        items, item = self.variable[test.attribute], self.literal(test.value)
        if self.domain[test.attribute] is Domain.NUMBER:
            return self.test("has_number", [items, item], negated)
        return f"{'!' if negated else ''}{items}.contains({item})"

    def append(self, variable: str, item: str) -> Statement:
        return Statement("", self.enclosed(f"{variable}.add(", item, ")"))

    def is_empty(self, variable: str) -> str:
        return f"{variable}.isEmpty()"

    def type_of(self, field: Field) -> str:
        return f"List<{self.boxed(field)}>" if field.size else self.types[Domain(field.type)]

    def boxed(self, field: Field) -> str:
        return self.types[Domain(field.type)].replace("double", "Double")


def export_java(model: Model, *, name: str = "Rules") -> str:
    """`name` is that of the class, with its package if it has one: `com.example.Loans`."""
    write = Java(model)
    *package, class_name = words = name.split(".")
    is_plain = all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", word) for word in words)
    if not is_plain or _KEYWORDS.intersection(words) or class_name in _NO_CLASS:
        raise write.refusal(
            f"cannot have a class named {quote(name)}",
            "give the class and its file a name such as `LoanRules`",
        )
    columns = write.columns()
    if max(len(columns), len(write.result_names)) > _MOST_FIELDS:
        raise write.refusal(
            f"cannot hold more than {_MOST_FIELDS:,} columns, or as many results, in one class",
            "remove the `attribute` lines of columns that no rule tests",
        )
    slots = sum(2 if own.type == Domain.NUMBER else 1 for own in columns)
    code = write.render(
        "java", name=class_name, package=".".join(package), is_record=slots <= _RECORD_SLOTS
    )
    if _pool_entries(write) > _POOL:
        raise write.refusal(
            "cannot hold so many different names and constants in one class",
            "export the decisions one by one with `--decision NAME`, or simplify the rules",
        )
    return code


def _pool_entries(write: Java) -> int:
    """No fewer than the class needs. A field or method takes three, and a text or a double two."""
    tokens = {token for routine in write.routines for token in routine.uses}
    names = sum(token.isidentifier() for token in tokens)
    # The instruction itself holds a small whole number.
    constants = [t for t in tokens if not (t.isidentifier() or (t.isdigit() and int(t) < 2**15))]
    return 3 * names + 2 * len(constants) + 2 * len(write.model.target.classes)


def _in_ascii(text: str) -> str:
    """So the compiler's character set does not matter. The text has no line ends."""

    def escaped(found: re.Match[str]) -> str:
        units = found[0].encode("utf-16-be").hex(" ", 2).split()
        return "".join(f"\\u{unit}" for unit in units)

    return re.sub("[^ -~]", escaped, text)
