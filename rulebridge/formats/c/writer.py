"""C99: one header of `static inline` functions, which is C++ too.

A date is a number such as 20240131, and a boolean is an `int`.
"""

import re
from collections.abc import Sequence
from datetime import date
from typing import ClassVar

from rulebridge._support.diagnostics import quote, shorten
from rulebridge.formats.c.spelling import KEYWORDS, block_comment, string_literal
from rulebridge.formats.writing.module import Statement
from rulebridge.formats.writing.typed import TypedWriter
from rulebridge.model import Domain, Has, Model, Op, Value
from rulebridge.model.formulas import Function, Operator

#: The further keywords of C++, and the macros in lower case of Windows' headers.
_OTHER_WORDS = frozenset(
    """and and_eq bitand bitor catch cdecl char16_t char32_t char8_t class co_await co_return
    co_yield compl concept const_cast consteval constinit decltype delete dynamic_cast explicit
    export far friend hyper imaginary interface mutable namespace near new noexcept noreturn not
    not_eq operator or or_eq pascal private protected public reinterpret_cast requires small
    static_cast template this throw try typeid typename using virtual wchar_t xor
    xor_eq""".split()  # noqa: SIM905
)
#: A C99 compiler need not take a longer literal.
_LONGEST_TEXT = 4095


class C(TypedWriter):
    language = "C"
    forbidden = re.compile("[\0\ud800-\udfff]")
    never = "0"
    nan = "NAN"
    member = "->"
    reserved = KEYWORDS | _OTHER_WORDS | {"row", "out"}
    types: ClassVar = {
        Domain.NUMBER: "double",
        Domain.TEXT: "const char *",
        Domain.BOOLEAN: "int",
        Domain.DATE: "long",
    }
    blanks: ClassVar = {
        Domain.NUMBER: nan,
        Domain.TEXT: "NULL",
        Domain.BOOLEAN: "-1",
        Domain.DATE: "0",
    }
    built_in: ClassVar = {Function.ABS: "fabs", Function.FLOOR: "floor", Function.ROUND: "round"}

    def __init__(self, model: Model, prefix: str = "rules") -> None:
        self.prefix = prefix
        super().__init__(model)

    @staticmethod
    def join_words(words: list[str]) -> str:
        """Macros are mostly in upper case, so these names stay clear of them."""
        return "_".join(words).lower()

    def global_name(self, name: str) -> str:
        return f"{self.prefix}_{name}"

    def comment_line(self, text: str) -> str:
        return block_comment(text)

    def constant(self, value: str | bool | date) -> str:
        if isinstance(value, date):
            return str(value.year * 10_000 + value.month * 100 + value.day)
        if isinstance(value, bool):
            return str(int(value))
        if len(value.encode()) > _LONGEST_TEXT:
            shown = quote(shorten(value, 40))
            raise self.refusal(f"cannot hold text of more than {_LONGEST_TEXT:,} bytes: {shown}")
        return string_literal(value)

    def is_nan(self, variable: str, negated: bool) -> str:
        return f"{'!' if negated else ''}isnan({variable})"

    def is_missing(self, code: str, domain: Domain, negated: bool) -> str:
        if domain is Domain.DATE:
            return f"{code} {'>' if negated else '<='} 0"
        if domain is Domain.BOOLEAN:
            return f"{code} {'>=' if negated else '<'} 0"
        return super().is_missing(code, domain, negated)

    def equals(self, variable: str, value: Value | None, negated: bool) -> str:
        """Any positive number is true."""
        if value is True:
            return f"{variable} {'<=' if negated else '>'} 0"
        return super().equals(variable, value, negated)

    def relation(self, sides: Sequence[str], op: Op, domain: Domain) -> str:
        if domain is Domain.TEXT:
            return self.test("is", sides, negated=op is Op.NE)
        if domain is Domain.DATE and sides[0] == sides[1]:
            # Compilers warn of a whole number that is compared with itself.
            sides = [" - ".join(sides), "0"]
        return super().relation(sides, op, domain)

    def has(self, test: Has, negated: bool) -> str:
        items = self.variable[test.attribute]
        arguments = [f"{items}.items", f"{items}.count", self.literal(test.value)]
        return self.test(f"has_{self.domain[test.attribute]}", arguments, negated)

    def operation(self, operator: Operator, operands: Sequence[str]) -> str:
        """A compiler may fuse a product with a later sum, and so round once in place of twice."""
        code = super().operation(operator, operands)
        return self.helper("unfused", [code]) if operator is Operator.MULTIPLY else code

    def append(self, variable: str, item: str) -> Statement:
        return Statement(f"{variable}.items[{variable}.count++] = ", item)

    def is_empty(self, variable: str) -> str:
        return f"{variable}.count == 0"

    def declared(self, type: str, name: str) -> str:
        """A variable or a function, with its type."""
        spelt = "int" if type == "integer" else self.types[Domain(type)]
        return spelt + name if spelt.endswith("*") else f"{spelt} {name}"


def export_c(model: Model, *, name: str = "rules") -> str:
    """Every name that the header defines starts with `name` and an underscore."""
    write = C(model, name)
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        raise write.refusal(
            f"cannot start its names with {quote(name)}",
            "use a letter, then letters, digits and `_`",
        )
    return write.render("c", p=name)
