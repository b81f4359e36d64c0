"""Conditions as goals. The lookup of a missing value fails, and with it the test."""

import math
import re
from collections.abc import Iterable, Sequence
from functools import cached_property

from rulebridge.formats.tags import Annotations
from rulebridge.formats.writing.writer import Terms, Writer, pascal_case, variables
from rulebridge.model import (
    Compare,
    Domain,
    Gap,
    Missing,
    Model,
    OneOf,
    Op,
    Similarity,
    Term,
    Value,
)

ORDER = {Op.LT: "<", Op.LE: "=<", Op.GT: ">", Op.GE: ">="}
_ESCAPES = {"\\": "\\\\", "'": "\\'", "\n": "\\n", "\t": "\\t", "\r": "\\r"}
#: Atoms that SWI-Prolog or GNU Prolog reads as operators. Beside another they need brackets.
_OPERATOR = re.compile(
    r"\W+|as|discontiguous|div|divmod|dynamic|initialization|is|meta_predicate|mod|"
    r"module_transparent|multifile|public|rdiv|rem|table|tdiv|thread_\w+|tnot|volatile|xor"
)


class Prolog(Writer):
    language = "Prolog"
    never = "fail"
    comment_mark = "%"

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.variable = variables(model.inputs, pascal_case, {"Case", "Score"})

    @cached_property
    def remarks(self) -> Annotations:
        return Annotations(self.model)

    def literal(self, value: Value) -> str:
        return term(self.holdable(value) if isinstance(value, str) else value)

    def compare(self, test: Compare) -> Terms:
        name = test.attribute
        # ISO dates sort as their atoms do.
        order = ("@" if self.model.tested[name] is Domain.DATE else "") + ORDER[test.op]
        return [self.lookup(name), f"{self.variable[name]} {order} {self.literal(test.value)}"]

    def one_of(self, test: OneOf) -> Terms:
        name = test.attribute
        numeric = self.model.tested[name] is Domain.NUMBER
        if len(test.values) == 1 and not (numeric or test.negated):
            return [self.lookup(name, self.literals(test.values))]
        return [self.lookup(name), self.membership(self.variable[name], test, numeric)]

    def membership(self, operand: str, test: OneOf, numeric: bool) -> str:
        values = self.literals(test.values)
        if len(test.values) > 1:
            member = f"{'number_in' if numeric else 'memberchk'}({operand}, [{values}])"
            return f"\\+ {member}" if test.negated else member
        if numeric:
            equality = "=\\=" if test.negated else "=:="
            return f"{operand} {equality} {values}"
        equality = "\\==" if test.negated else "=="
        value = f"({values})" if _OPERATOR.fullmatch(str(test.values[0])) else values
        return f"{operand} {equality} {value}"

    def missing(self, test: Missing) -> Terms:
        return [("" if test.negated else "\\+ ") + self.lookup(test.attribute, "_")]

    def any_of(self, choices: Sequence[Terms]) -> str:
        # Without `once`, a later failure would retry every combination of choices.
        goals = (self.indented(", ".join(terms), 8) for terms in choices)
        return "once((  " + "\n     ;  ".join(goals) + "\n     ))"

    def at_least(self, needed: int, members: Sequence[tuple[int, Terms]]) -> str:
        goals = (f"{weight}-({', '.join(terms)})" for weight, terms in members)
        return f"at_least({needed}, {self._list(goals)})"

    def like(self, rule: Similarity) -> str:
        """The body of a graded rule. The helper like/3 does the arithmetic."""
        members = self.costs(rule)
        if required := self.required(rule):
            members.insert(0, f"required({goal(required)})")
        threshold = f"{rule.threshold.numerator}/{rule.threshold.denominator}"
        return f"like({self._list(members)}, {threshold}, Score)"

    def cost(self, term: Term) -> str:
        gap = term.cases[0][1]
        if not isinstance(gap, Gap):
            return super().cost(term)
        ranges = ", ".join(
            f"range({self._end(low)}, {self._end(high)})" for low, high in gap.intervals
        )
        name, widest = self.attribute_term(gap.attribute), self.literal(gap.widest)
        return f"near({gap.weight}, Case, {name}, [{ranges}], {widest})"

    def choice(self, cases: Sequence[tuple[Terms, str]], otherwise: str) -> str:
        if len(cases) == 1:
            return f"trait({otherwise}, {goal(cases[0][0])})"
        steps = (f"{cost}-({', '.join(terms)})" for terms, cost in cases)
        return f"graded({otherwise}, {self._list(steps)})"

    @staticmethod
    def indented(code: str, width: int = 4) -> str:
        # jinja2's `indent` would also break an atom at U+2028.
        return code.replace("\n", "\n" + " " * width)

    def _list(self, items: Iterable[str]) -> str:
        lines = ",".join(f"\n{item}" for item in items)
        return f"[{self.indented(lines)}\n]" if lines else "[]"

    def _end(self, end: float) -> str:
        return self.literal(end) if math.isfinite(end) else "open"

    def lookup(self, name: str, value: str | None = None) -> str:
        return f"value(Case, {self.attribute_term(name)}, {value or self.variable[name]})"

    def attribute_term(self, name: str) -> str:
        return self.literal(name)


def term(value: Value) -> str:
    """A finite number, or an atom."""
    if isinstance(value, int):
        return str(value).lower()
    if isinstance(value, float):
        return repr(value) if "." in repr(value) else repr(value).replace("e", ".0e")
    text = str(value)
    if re.fullmatch(r"[a-z][A-Za-z0-9_]*", text):
        return text
    escaped = re.sub(
        r"[\\'\x01-\x1f\x7f]", lambda m: _ESCAPES.get(m[0], f"\\x{ord(m[0]):x}\\"), text
    )
    return f"'{escaped}'"


def goal(terms: Terms) -> str:
    return terms[0] if len(terms) == 1 else f"({', '.join(terms)})"
